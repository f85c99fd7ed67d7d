"""Easy problems on which one Gaussian kernel for each view falls behind a plain method."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import mvplatform
from mvplatform import Dataset, Labels, MultiViewClassifier, MultiViewClusterer, UserError, View
from mvplatform.testing import toy_data

CPU = mvplatform.pick_device("cpu")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def dataset(views, y=None):
    rows = np.arange(views[0].shape[0])
    labels = None if y is None else Labels.from_classes(y, list(map(str, range(y.max() + 1))))
    return Dataset(rows, tuple(View(f"v{at}", x, rows) for at, x in enumerate(views)), labels)


def fitted(data, **settings):
    settings = {f"model.{name}": value for name, value in settings.items()}
    return mvplatform.plan_for("auto", data=data, set=settings).fit(data, 0, CPU)


def accuracy(views, y, rows, **settings):
    train, test = map(dataset(views, y).take, np.split(np.arange(len(y)), [rows]))
    return np.mean(fitted(train, **settings).predict(test).argmax(1) == y[rows:])


def test_a_difference_of_two_views_is_found(rng):
    y, start = rng.integers(4, size=500), 5 * rng.normal(size=(500, 2))
    assert accuracy([start, start + y[:, None] + 0.1 * rng.normal(size=(500, 2))], y, 250) > 0.97


def test_one_useful_column_among_many_is_found(rng):
    y, x = rng.integers(2, size=400), rng.normal(size=(400, 900))
    x[:, 5] += 5 * y
    assert accuracy([x], y, 120) > 0.96


def test_rare_words_count_beyond_the_exact_kernel(rng):
    y = rng.integers(4, size=900)
    rare = 1000 + 4 * rng.integers(150, size=(900, 3)) + y[:, None]
    words = np.hstack([rare, rng.integers(1000, size=(900, 10))])
    counts = sparse.csr_array((np.ones(words.size), (np.arange(900).repeat(13), words.ravel())))
    assert accuracy([counts], y, 700, exact_rows=50, landmarks=50, families=["sparse_linear"]) > 0.9


def test_fine_structure_survives_the_change_to_landmarks(rng):
    modes = rng.integers(150, size=900)
    x = rng.normal(size=(150, 12))[modes] + 0.3 * rng.normal(size=(900, 12))
    exact, rough = (accuracy([x], modes % 10, 700, exact_rows=n, landmarks=40) for n in (700, 699))
    assert rough > exact - 0.02 > 0.9


def test_a_code_for_a_missing_value_gives_the_prior(rng):
    y = (rng.random(100) < 0.3) * 1
    x = rng.normal(size=(100, 4)) + 3 * y[:, None]
    model, x[:, 1] = fitted(dataset([x], y)), -999
    np.testing.assert_allclose(model.predict(dataset([x]))[:, 1], y.mean(), atol=0.01)


@pytest.mark.parametrize("rows", [0, 1])
def test_a_view_that_hardly_any_training_row_has_changes_nothing(rows):
    data = toy_data("classification", 80, missing=0)
    present = np.c_[np.ones((80, 2), bool), np.arange(80) < rows]
    model = fitted(data.keep_views(present))
    np.testing.assert_allclose(model.predict(data), model.predict(data.keep_views(present)))
    assert any("view2: not used" in note for note in model.notes())


def test_class_weights_and_sample_weights_move_the_boundary(rng):
    y = (np.arange(300) % 10 == 0) * 1
    data = dataset([rng.normal(size=(300, 2)) + y[:, None]], y)
    plain, balanced, weighted = (
        model.predict(data)[y == 1].argmax(1).mean()
        for model in (
            fitted(data),
            fitted(data, class_weight="balanced"),
            fitted(replace(data, weights=1 + 8.0 * y)),
        )
    )
    assert plain < 0.45 < 0.65 < min(balanced, weighted)


def test_rows_of_no_weight_are_ignored_and_other_models_refuse_weights():
    data = toy_data("classification", 60)
    data = replace(data, weights=(np.arange(60) < 40) * 1.0)
    expected = fitted(data.take(np.arange(40)), transforms=[]).predict(data)
    np.testing.assert_allclose(fitted(data, transforms=[]).predict(data), expected, atol=1e-4)
    with pytest.raises(UserError, match="takes no sample weights"):
        fitted(data, use="prior")


def test_unlabelled_rows_carry_few_labels_along_a_curve():
    x, y = make_moons(500, noise=0.05, random_state=0)
    few = np.where(np.arange(500) < 12, y, -1)
    data = dataset([x], few)
    without, along = (
        np.mean(fitted(rows).predict(data).argmax(1) == y)
        for rows in (data.take(np.arange(12)), data)
    )
    assert along > without + 0.03


@pytest.mark.parametrize("case", ["flag", "grades", "unequal", "moons"])
def test_clear_clusters_are_found(case, rng):
    x, y = make_blobs([360, 40] if case == "unequal" else [130] * 3, 8, random_state=3)
    views = [x[:, :4], x[:, 4:]]
    if case == "flag":
        views = [np.c_[x, rng.integers(2, size=len(x))]]
    elif case == "grades":
        views = [np.round(4 * np.eye(3)[y] + 0.5 * rng.normal(size=(len(y), 3)))]
    elif case == "moons":
        *views, y = make_moons(400, noise=0.05, random_state=0)
    assert adjusted_rand_score(y, MultiViewClusterer(y.max() + 1).fit(views).labels_) > 0.95


def test_the_number_of_clusters_is_chosen_printed_and_saved(mvp, save_npz):
    path = save_npz(toy_data("clustering", 150, outputs=5).without_labels())
    assert "chose clusters: 5" in mvp("run", "auto", "--data", path, "--out=out").stdout
    model = mvplatform.load("out")
    assert len(model.names) == len(np.unique(model.predict(path).argmax(1))) == 5


def test_data_with_no_clusters_gets_a_remark(rng):
    noise = dataset([rng.normal(size=(200, 5)), rng.normal(size=(200, 3))])
    assert any("no clear clusters" in note for note in fitted(noise).notes())


def test_twelve_rows_and_a_class_of_one_row_give_scores(rng):
    y = np.array([0] * 6 + [1] * 5 + [2])
    scores = MultiViewClassifier().fit([x := rng.normal(size=(12, 3))], y).predict_proba([x])
    np.testing.assert_allclose(scores.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("task", ["multilabel", "classification", "regression"])
def test_families_that_see_only_a_sample_of_many_rows_keep_the_quality(task, monkeypatch):
    monkeypatch.setattr("mvplatform_kernel.labels.JUDGED_ROWS", 120)
    data = toy_data(task, 400, outputs=2)
    words = replace(
        data.views[2], values=sparse.csr_array(np.pad(data.views[2].values, [(0, 0), (0, 60)]))
    )
    data = replace(data, views=(*data.views[:2], words), groups=np.arange(400) // 2)
    model, test = (
        fitted(data.take(np.arange(300)), exact_rows=50, landmarks=40),
        np.arange(300, 400),
    )
    truth = data.labels.values[test].astype(float)
    assert np.square(model.predict(data.take(test)) - truth).mean() < 0.3 * truth.var(0).mean()


def test_noise_in_a_plane_gets_the_remark_too(rng):
    assert any(
        "no clear clusters" in note for note in fitted(dataset([rng.normal(size=(300, 2))])).notes()
    )


@pytest.mark.parametrize("labelled", [True, False])
def test_constant_views_and_a_class_of_one_row_are_named(labelled, rng):
    views = [rng.normal(size=(30, 3)), np.ones((30, 2)), sparse.csr_array((30, 4))]
    y = np.r_[np.arange(29) % 2, 2] if labelled else None
    notes = fitted(dataset(views, y)).notes()
    assert [note[:2] for note in notes if "rows are the same" in note] == ["v1", "v2"]
    assert any(note.endswith("learn a class from: '2'") for note in notes) == labelled


def test_many_small_clusters_are_not_counted_as_their_two_halves():
    rng, y = np.random.default_rng(8), np.arange(300) % 30
    centres = rng.normal(size=(30, 40)) + 0.5 * (-1) ** np.arange(30)[:, None]
    model = fitted(dataset(np.hsplit(rng.normal(centres[y], 1.2), 2)))
    assert 20 <= model.model.shape.outputs <= 40
