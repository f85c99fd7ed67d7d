from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from mvplatform import Corruptor, UserError, View, plan_for, resolve
from mvplatform.testing import toy_data


def spoil(data, use, **settings):
    return resolve(Corruptor, {"use": use} | settings).build().apply(data, np.random.default_rng(1))


def with_first(data, values, **changes):
    return replace(data, views=(replace(data.views[0], values=values, **changes), *data.views[1:]))


def level(view):
    means = ((view.values - view.values.mean(0)) / view.values.std(0)).mean(1)
    return (means - means.mean()) / means.std()


@pytest.fixture
def data():
    return toy_data(rows=1000, views=(3, 4, 2), missing=0, informative=[])


@pytest.mark.parametrize(
    ("views", "rate"), [(2, 0.5), (3, 0.3), (4, 0.5), (6, 0.7), (2, 0.0), (3, 0.667), (6, 0.833)]
)
def test_each_view_loses_its_share_and_each_sample_keeps_a_view(views, rate):
    whole = toy_data(rows=201, views=[2] * views, missing=0)
    hidden, rates = spoil(whole, "missing_by_value", rate=rate)
    assert (~hidden.present).sum(0).tolist() == [int(rate * 201)] * views
    assert hidden.present.any(1).all()
    assert rates["missing_cells"] == pytest.approx(int(rate * 201) / 201)


@pytest.mark.parametrize("parts", [5, 2])
def test_the_share_is_of_the_rows_that_a_view_has(parts):
    partial = toy_data(rows=1000)
    had, kept = partial.present, spoil(partial, "missing_by_value", rate=1 / parts)[0].present
    assert (had.sum(0) - kept.sum(0) == had.sum(0) // parts).all()
    assert kept.any(1).all()


@pytest.mark.parametrize(
    ("strength", "low", "high"), [(2, 0.7, 2), (0, -0.15, 0.15), (-2, -2, -0.7)]
)
def test_the_strength_says_which_values_go_missing(data, strength, low, high):
    hidden, _ = spoil(data, "missing_by_value", strength=strength)
    for view, present in zip(data.views, hidden.present.T, strict=True):
        assert low < level(view)[~present].mean() < high


def test_another_view_can_decide_and_then_stays_whole(data):
    hidden, _ = spoil(data, "missing_by_value", by="view1")
    lost = ~hidden.present[:, 0]
    assert hidden.present.sum(0).tolist() == [700, 1000, 700]
    assert level(data.views[1])[lost].mean() > 0.7
    assert abs(level(data.views[0])[lost].mean()) < 0.15


def test_noise_has_the_scale_of_each_column_in_the_chosen_rows_and_views(data):
    data = with_first(data, data.views[0].values * [1, 1000, 0] + 0.1)
    noisy, rates = spoil(data, "view_noise", rate=0.6, scale=0.5, views=[0])
    added = noisy.views[0].values - data.views[0].values
    changed = added.any(1)
    assert changed.sum() == 600
    assert rates == pytest.approx({"noisy_samples": 0.6, "noisy_views": 0.2})
    np.testing.assert_allclose(added[changed, :2].std(0), [0.25, 250], rtol=0.1)
    assert not added[:, 2].any()
    assert noisy.views[1:] == data.views[1:]


@pytest.mark.parametrize("use", ["missing_by_value", "view_noise"])
def test_sparse_counts_fare_as_their_dense_copy(data, use):
    counts = np.random.default_rng(0).poisson(0.5, (1000, 30)).astype(np.uint8)
    dense, packed = (spoil(with_first(data, x), use)[0] for x in (counts, sparse.csr_array(counts)))
    first = packed.views[0]
    assert np.array_equal(dense.present, packed.present)
    values = first.values.toarray() if first.is_sparse else first.values
    np.testing.assert_allclose(values, dense.views[0].values, atol=1e-5)


def test_a_blank_cell_of_a_sparse_view_counts_as_in_its_dense_copy(data):
    values = data.views[0].values.copy()
    values[::7, 1] = np.nan
    dense, packed = (with_first(data, x) for x in (values, sparse.csr_array(values)))
    first, second = (spoil(x, "missing_by_value")[0].present for x in (dense, packed))
    assert np.array_equal(first, second)


def test_blank_cells_and_text_columns_are_left_alone(data):
    values = data.views[0].values.copy()
    values[:, 0], values[::7, 1] = np.arange(1000) % 2, np.nan
    table = with_first(data, values, categories={0: ("no", "yes")})
    noisy = spoil(table, "view_noise", rate=1)[0].views[0].values
    assert np.array_equal(noisy[:, 0], values[:, 0])
    assert np.array_equal(np.isnan(noisy), np.isnan(values))
    lost = ~spoil(table, "missing_by_value")[0].present[:, 0]
    assert abs(values[lost, 0].mean() - 0.5) < 0.08
    assert values[lost, 2].mean() > 0.15


@pytest.mark.parametrize(
    ("use", "settings", "message"),
    [
        ("missing_by_value", {"rate": 0.9}, "cannot remove 0.9 of the view 'view"),
        ("missing_by_value", {"by": 1, "views": [0, 1]}, "keeps the view 1 whole"),
        ("missing_by_value", {"by": "veiw1"}, "no view 'veiw1'"),
        ("view_noise", {"views": [3]}, "no view 3"),
    ],
)
def test_impossible_settings_are_refused(data, use, settings, message):
    with pytest.raises(UserError, match=message):
        spoil(data, use, **settings)


@pytest.mark.parametrize("use", ["missing_by_value", "view_noise"])
def test_a_view_without_numbers_is_refused_by_name(data, use):
    notes = View("notes", np.full((1000, 1), "fine", object), np.arange(1000), kind="text")
    data = replace(data, views=(*data.views, notes))
    with pytest.raises(UserError, match="the view 'notes' has none"):
        spoil(data, use)
    assert len(spoil(data, use, views=[0, 1])[0].views[3].rows) == 1000


@pytest.mark.parametrize("use", ["missing_by_value", "view_noise"])
def test_an_empty_list_of_views_is_refused(use):
    with pytest.raises(UserError, match=r"views.*at least 1"):
        plan_for({"views": "yeast", "model": "prior", "corruptors": [{"use": use, "views": []}]})


def test_a_run_prints_the_real_rates(mvp):
    both = "corruptors=[{use: view_noise, views: [0]}, {use: missing_by_value, rate: 0.25}]"
    printed = mvp("run", "protocol_yeast", "--set=model=prior", f"--set={both}", "--seeds=0").output
    assert "noisy samples 50.0%" in printed
    assert "missing cells 25.0%" in printed
