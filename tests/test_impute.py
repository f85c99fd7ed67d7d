import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge as DenseRidge
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import check_estimator

from mvplatform import MultiViewImputer, UserError, Views
from mvplatform.imputation.cells import Cells
from mvplatform.imputation.links import link_weights
from mvplatform.imputation.ridge import Ridge


def related(rows=120):
    """Three noisy views of two factors. The last depends on them through a square."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 2))
    sources = zip((factors, factors, factors**2), (6, 5, 4), strict=True)
    return [x @ rng.normal(size=(2, n)) + rng.normal(size=(rows, n)) / 10 for x, n in sources]


def read(path):
    return pd.read_csv(path, index_col="id")


def test_any_pattern_is_filled_and_observed_values_stay():
    truth, row = related(240), np.arange(240)
    lacks = np.c_[row % 4 == 0, row % 4 == 1, row % 8 < 3]
    given = [np.where(lacks[:, [at]], np.nan, x) for at, x in enumerate(truth)]
    given[1][2::4, 0] = np.nan
    filled = (imputer := MultiViewImputer()).fit_transform(given)
    assert np.array_equal(imputer.filled_rows(given), lacks)
    for before, after, true, absent in zip(given, filled, truth, lacks.T, strict=True):
        assert np.array_equal(after[before == before], before[before == before])
        assert r2_score(true[absent], after[absent]) > 0.8
    assert r2_score(truth[1][2::4, 0], filled[1][2::4, 0]) > 0.9
    alone = imputer.transform(Views([sparse.csr_array(truth[0][1:2]), None, None])).views
    assert np.allclose(alone[2], filled[2][1:2]) and imputer.score(truth) > 0.8


def test_frames_keep_their_index_names_and_types():
    a, b, _ = related()
    table = pd.DataFrame(np.c_[a, b], [f"p{n}" for n in range(120)], [*"abcdefuvwxy"])
    table = table.assign(side=np.where(a[:, 0] > 0, "left", "right"), note="kept", n=2**60 + 1)
    table["count"] = pd.array((b[:, 0] * 9).round(), "Int64")
    second = [*"uvwxy", "side", "count"]
    given = table.copy()
    given.loc[given.index[:30], second] = None
    imputer = MultiViewImputer({"first": [*"abcdef"], "second": second}).fit(given)
    filled = imputer.transform(given)
    pd.testing.assert_frame_equal(filled[30:], table[30:], check_dtype=False, check_exact=True)
    assert (filled["side"] == table["side"])[:30].mean() > 0.85 and filled.notna().all(axis=None)
    assert given["u"].isna().sum() == 30 and (filled["n"] == 2**60 + 1).all()
    views = {"first": given[[*"abcdef"]], "second": given[second]}
    new = imputer.set_params(views=None).fit(views).transform({"first": table[[*"fedcba"]][:30]})
    pd.testing.assert_frame_equal(new["second"], filled[second][:30], check_dtype=False)
    with pytest.raises(UserError, match="Did you mean 'first'"):
        imputer.transform({"firs": views["first"]})


def test_the_command_writes_every_sample_and_marks_what_it_filled(mvp, folder):
    (folder / "data").mkdir()
    a, b, _ = related(60)
    frames = {"a": pd.DataFrame(a).add_prefix("a"), "b": pd.DataFrame(b).add_prefix("b")[10:]}
    frames["a"].loc[3, "a2"] = np.nan
    frames["b"]["remark"] = [f"=remark {n}" for n in range(50)]
    frames["noise"] = pd.DataFrame({"x": np.random.default_rng(1).integers(10**6, size=60)})[:50]
    frames["labels"] = pd.DataFrame({"label": np.arange(60) % 2})
    for name, frame in frames.items():
        frame.to_csv(f"data/{name}.csv", index_label="id")
    printed = mvp("impute", "data", "--out=full").stdout
    for name in ("a", "b", "noise"):
        given, written = (read(f"{x}/{name}.csv").select_dtypes("number") for x in ("data", "full"))
        assert sorted(written.index) == [*range(60)] and written.notna().all(axis=None)
        assert ((written.loc[given.index] == given) | given.isna()).all(axis=None)
    assert r2_score(b[:10], read("full/b.csv").loc[:9, "b0":"b4"]) > 0.9
    assert read("full/b.csv")["remark"][10] == "'=remark 0"
    marks = read("full/imputed-rows.csv")
    assert [[*marks.index[marks[x] == 1]] for x in marks] == [[], [*range(10)], [*range(50, 60)]]
    assert Path("full/imputed-cells.csv").read_text() == "id,view,feature\n3,a,a2\n"
    line = next(x.split() for x in printed.splitlines() if x.split()[:2] == ["b", "10"])
    assert line[3] == "50" and float(line[4]) > 0.9 and "'noise' are little better" in printed
    assert "imputed-rows.csv" in (shown := mvp("inspect", "full").output) and "noise" in shown
    mvp("impute", "data", "--out=full")
    Path("full/b.csv").write_text("mine")
    assert "--force" in mvp("impute", "data", "--out=full", status=2).stderr
    assert "part of the data" in mvp("impute", "data", "--out=data", "--force", status=2).stderr


def test_whole_numbers_stay_whole_and_a_few_hidden_cells_give_a_fair_score(mvp):
    # Each column has two clumps, and its few hidden cells often fall into one.
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(2, size=(30, 12)) * 1000 + rng.integers(9, size=(30, 12)))
    table = table.add_prefix("c").astype("Int64")
    table.loc[5, "c0"] = None
    table.to_csv("few.csv", index_label="id")
    lines = mvp("impute", "few.csv", "--out=full").stdout.splitlines()
    assert float(next(x for x in lines if "1 cells" in x).split()[-1]) > -1
    given, written = (Path(x).read_text().splitlines() for x in ("few.csv", "full/few.csv"))
    assert len(set(given) - set(written)) == 1


def test_codes_and_truth_values_keep_their_spelling(mvp):
    lines = [
        f"p{n},{n % 7},{('01234', '90210')[n % 2]},{('TRUE', 'FALSE')[n < 9]}" for n in range(30)
    ]
    Path("t.csv").write_text("\n".join(["id,age,postcode,smoker", "p,3,,", *lines]))
    mvp("impute", "t.csv", "--out=full")
    _, filled, *kept = Path("full/t.csv").read_text().splitlines()
    assert kept == lines
    assert filled.split(",")[2] in ("01234", "90210") and filled.endswith(("TRUE", "FALSE"))


def test_copies_do_not_make_noise_look_recoverable(mvp):
    a, b = np.random.default_rng(0).normal(size=(2, 40, 30)).repeat(3, axis=1)
    np.savez("twice.npz", a=a, b=b)
    lines = mvp("impute", "twice.npz", "--out=full").stdout.splitlines()
    assert float(next(x for x in lines if x.split()[:1] == ["b"]).split()[4]) < 0.05
    assert len([*csv.reader(Path("full/b.csv").read_text().splitlines())]) == 121


@pytest.mark.parametrize("groups", [np.arange(14), np.array([0] * 8 + [1, 1, 2, 2, 3, 4])])
def test_left_out_predictions_are_those_of_ridges_without_the_group(groups):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(14, 4))
    targets = inputs @ rng.normal(size=(4, 3)) + rng.normal(size=(14, 3))
    held_out = (ridge := Ridge()).fit(inputs, targets, groups)

    def dense(rows):
        fits = (DenseRidge(x).fit(inputs[rows], targets[rows]) for x in ridge.penalties)
        return np.mean([fit.predict(inputs) for fit in fits], 0)

    assert np.allclose(ridge(inputs), dense(groups >= 0))
    for out in (groups == group for group in set(groups)):
        assert np.allclose(held_out[out], dense(~out)[out])


def test_a_column_that_follows_one_of_many_is_found_and_noise_is_not():
    genes, proteins = np.random.default_rng(0).normal(size=(2, 160, 300))
    proteins = proteins[:, :20]
    proteins[:, :3] += 3 * genes[:, :3]
    imputer = MultiViewImputer().fit([genes[:100], proteins[:100]])
    filled = imputer.transform([genes[100:], None])[1]
    shares = r2_score(proteins[100:], filled, multioutput="raw_values")
    assert shares[:3].min() > 0.7 and shares[3:].mean() > -0.1


def test_a_doubtful_link_counts_for_more_if_the_clear_ones_share_its_sign():
    rng = np.random.default_rng(0)
    genes, noise = rng.normal(size=(100, 200)), rng.normal(size=(100, 20))
    proteins = noise + genes[:, :20] * np.r_[0.25, np.ones(19)]
    opposed = proteins * np.r_[1, -np.ones(19)]
    agreeing, opposing = (link_weights(genes, x, np.arange(100))[0, 0] for x in (proteins, opposed))
    assert agreeing > 2 * opposing


def test_rare_values_that_meet_by_chance_are_no_link():
    ticks, others = np.random.default_rng(0).random((2, 400, 150)) < 0.015
    imputer = MultiViewImputer().fit([ticks[:70], others[:70]])
    assert imputer.score([ticks[70:], others[70:]]) > -0.08


def test_a_blank_cell_gets_its_conditional_mean():
    values = related()[0]
    cells, row = Cells(values, np.random.default_rng(0)), values[:1].copy()
    row[0, :2] = np.nan
    covariance = cells.loadings @ cells.loadings.T + cells.noise * np.eye(6)
    mean = covariance[:2, 2:] @ np.linalg.solve(covariance[2:, 2:], row[0, 2:])
    assert np.allclose(cells(row)[0], [*mean, *row[0, 2:]])


@pytest.mark.parametrize(
    "views",
    [
        [np.ones((9, 2)), np.r_[np.zeros((8, 1)), [[np.nan]]]],
        [np.r_[np.eye(4), np.full((4, 4), np.nan)], np.r_[np.full((4, 4), np.nan), np.eye(4)]],
        [np.eye(5), np.r_[[[7.0]], np.full((4, 1), np.nan)]],
        [np.array([[1, np.nan], [2, 3]])],
    ],
    ids=["constant", "never together", "one row", "one view"],
)
def test_awkward_data_is_filled_within_its_range(views):
    for before, after in zip(views, MultiViewImputer().fit_transform(views), strict=True):
        assert (np.nanmin(before, 0) <= after).all() and (after <= np.nanmax(before, 0)).all()


@pytest.mark.slow
def test_the_checks_of_scikit_learn():
    check_estimator(MultiViewImputer(), on_skip=None)
