import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.metrics import adjusted_rand_score, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from mvplatform import (
    MultiViewClassifier,
    MultiViewClusterer,
    MultiViewImputer,
    MultiViewMultilabel,
    MultiViewRegressor,
    Plan,
    UserError,
    Views,
)
from mvplatform.testing import toy_data

NETWORK = {
    "transforms": ["impute", "standardize"],
    "model": {"use": "network", "width": 8, "train": {"epochs": 20}},
}


def arrays(task):
    data = toy_data(task, missing=0)
    views = [view.values for view in data.views]
    views[0][::3], views[1][1::3] = np.nan, np.nan
    return views, data.labels.values.astype(float) if task == "multilabel" else data.labels.classes


def test_multilabel_with_unknown_labels_and_frames(folder):
    views, labels = arrays("multilabel")
    frames = {name: pd.DataFrame(view) for name, view in zip("abc", views, strict=True)}
    given = np.where(np.random.default_rng(0).random(labels.shape) < 0.3, np.nan, labels)
    model = MultiViewMultilabel()
    with pytest.raises(NotFittedError):
        model.predict(frames)
    assert model.fit(frames, given).score(frames, labels) > 0.9
    assert (model.predict(dict(reversed(frames.items()))) == labels).mean() > 0.9
    assert not list(folder.iterdir())


@pytest.mark.parametrize("names", [[-2, 5, 100, 7], ["cat", "dog", "eel", "ant"]])
def test_classes_come_back_as_they_were_given(names):
    views, classes = arrays("classification")
    truth = np.array(names)[classes]
    given = truth.astype(object)
    given[::4] = None
    model = MultiViewClassifier().fit(views, given)
    assert (model.predict(views) == truth).mean() > 0.95 and model.score(views, given) > 0.95
    assert sorted(model.classes_) == sorted(names)
    assert model.predict_proba(views).sum(1) == pytest.approx(1, abs=1e-5)


def test_clusterer():
    views, classes = arrays("clustering")
    model = MultiViewClusterer(n_clusters="auto")
    assert adjusted_rand_score(classes, model.fit_predict(views)) > 0.9
    assert (model.predict(views) == model.labels_).mean() > 0.95


def test_clone_and_grid_search():
    views, classes = arrays("classification")
    model = MultiViewClassifier(NETWORK, settings={"model.dropout": 0.1}, refit=False)
    assert clone(model).get_params() == model.get_params()
    search = GridSearchCV(
        model, {"model__train__lr": np.array([1e-9, 0.05])}, cv=2, error_score="raise"
    )
    search.fit(Views(views), classes)
    assert search.best_estimator_.settings == {"model.dropout": 0.1, "model.train.lr": 0.05}
    assert search.best_score_ > 0.9


def test_grid_search_takes_unknown_labels_and_scores_pair_them_by_name():
    views, labels = arrays("multilabel")
    labels[::4, 1] = np.nan
    frame = pd.DataFrame(labels, columns=list("wxyz"))
    search = GridSearchCV(
        MultiViewMultilabel(NETWORK, random_state=None), {"model__width": [8]}, cv=2
    )
    search.fit(Views(views), frame)
    assert search.score(views, frame) == pytest.approx(search.score(views, frame[list("zyxw")]))


def table(rows=90):
    """Only `gene_1` tells the class."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["gene_0", "age", "gene_1", "mass"])
    frame.loc[::5, ["age", "mass"]] = np.nan
    frame["gene_1"] += 6 * (classes := np.arange(rows) % 2)
    return frame, classes


@pytest.fixture
def fits(monkeypatch):
    """The training and validation rows of each fit."""
    seen, fit = [], Plan.fit

    def watched(plan, train, *arguments, **context):
        seen.append((train, context.get("validation")))
        return fit(plan, train, *arguments, **context)

    monkeypatch.setattr(Plan, "fit", watched)
    return seen


def test_one_table_works_in_a_pipeline_and_with_permutation_importance():
    frame, classes = table()
    model = MultiViewClassifier(views={"genes": "gene_*", "clinic": ["age", "mass"]})
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    pipeline.fit(frame[:60], classes[:60])
    found = permutation_importance(pipeline, frame[60:], classes[60:], n_repeats=2, random_state=0)
    assert found.importances_mean[2] > 0.3 > np.delete(found.importances_mean, 2).max()
    scaled = pipeline[0].transform(frame).to_numpy()
    by_position = MultiViewClassifier(views={"genes": slice(0, 3, 2), "clinic": [1, 3]})
    by_position.fit(scaled[:60], classes[:60])
    assert np.allclose(by_position.predict_proba(scaled), pipeline.predict_proba(frame), atol=1e-4)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (["agee"], "Did you mean 'age'"),
        ([[7]], "do not fit X"),
        ([[]], "no column"),
        ("age", "list"),
    ],
)
def test_columns_that_the_table_lacks_are_named(views, message):
    with pytest.raises(UserError, match=message):
        MultiViewClassifier(views=views).fit(*table())


def test_groups_stay_together_in_a_search_and_in_its_inner_splits(fits):
    (frame, classes), patients = table(), np.array([f"p{row % 30}" for row in range(90)])
    with sklearn.config_context(enable_metadata_routing=True):
        model = MultiViewClassifier(NETWORK, refit=False).set_fit_request(groups=True)
        search = GridSearchCV(model, {"model__width": [4]}, cv=GroupKFold(2), error_score="raise")
        search.fit(frame, classes, groups=patients)
    assert len(fits) == 3
    for train, validation in fits:
        assert len(validation) % 3 == 0 and set(train.groups).isdisjoint(validation.groups)


def test_sample_weights_settle_labels_that_contradict_each_other():
    frame, classes = table(60)
    genes, truth = frame[["gene_0", "gene_1"]], classes.copy()
    classes[20:] ^= 1
    weights = np.where(np.arange(60) < 20, 100, np.arange(60) % 3)
    assert MultiViewClassifier().fit(genes, classes, weights).score(genes, truth) > 0.8
    assert MultiViewClassifier().fit(genes, classes).score(genes, truth) < 0.4
    with pytest.raises(UserError, match="takes no sample weights"):
        MultiViewClassifier(NETWORK).fit(genes, classes, weights)


def test_a_random_state_is_drawn_from():
    def scores(state):
        return (
            MultiViewClassifier(NETWORK, random_state=state).fit(*table()).predict_proba(table()[0])
        )

    first, second = scores(shared := np.random.RandomState(3)), scores(shared)
    assert np.array_equal(first, scores(np.random.RandomState(3))) and (first != second).any()


def test_frames_of_other_samples_are_refused_and_the_advice_works():
    frame, classes = table()
    genes, clinic = frame[["gene_1"]], frame[["age"]].fillna(0)
    with pytest.raises(UserError, match="reindex"):
        MultiViewClassifier().fit([clinic[:-1], genes[1:]], classes[:-1])
    views = [clinic[:-1], genes[1:].reindex(clinic.index[:-1])]
    assert MultiViewClassifier().fit(views, classes[:-1]).score(views, classes[:-1]) > 0.95


def test_a_view_of_one_row_or_none_does_not_stop_the_fit(fits):
    frame, classes = table()
    model, rare = MultiViewClassifier(), np.full((90, 2), np.nan)
    model.fit([frame[["gene_1"]], rare], classes)
    rare[fits[0][1].ids[0]] = 1  # A row that was among the validation rows.
    assert model.score([frame[["gene_1"]], rare], classes) > 0.95
    assert model.fit(views := [frame[["gene_1"]], rare], classes).score(views, classes) > 0.95


def test_regressor_with_one_target_or_several_and_unknown_values():
    frame, _ = table(150)
    targets = pd.DataFrame({"far": 1000 + 50 * frame["gene_1"], "near": frame["gene_0"]})
    model = MultiViewRegressor(views=[["gene_0", "gene_1"], ["age", "mass"]])
    model.fit(frame[:100], targets[:100].mask(np.arange(200).reshape(100, 2) % 3 == 0))
    assert model.score(frame[100:], targets[100:][["near", "far"]]) > 0.85
    predicted = model.fit(frame[:100], targets["far"][:100]).predict(frame[100:])
    assert predicted.shape == (50,) and r2_score(targets["far"][100:], predicted) > 0.85


def because(reason, *checks):
    return {f"check_{name}": reason for name in checks}


WEIGHTS = because(
    "Only the ratios of weights matter, and repeated rows are held out together.",
    "sample_weight_equivalence_on_dense_data",
    "sample_weight_equivalence_on_sparse_data",
)
EXPECTED_FAILURES = {
    MultiViewClassifier: WEIGHTS,
    MultiViewClusterer: {},
    MultiViewRegressor: WEIGHTS
    | because("It allows less than float32's rounding.", "methods_subset_invariance"),
    MultiViewMultilabel: WEIGHTS
    | because(
        "Its y is not a matrix of 0 and 1.",
        "estimators_dtypes",
        "fit2d_1feature",
        "sample_weights_not_an_array",
        "sample_weights_not_overwritten",
        "sample_weights_pandas_series",
        "sample_weights_shape",
        "transformer_data_not_an_array",
        "transformer_general",
        "transformer_preserve_dtypes",
    )
    | because(
        "It expects a vector of predictions.", "estimator_sparse_array", "estimator_sparse_matrix"
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", EXPECTED_FAILURES)
def test_the_checks_of_scikit_learn(kind):
    quick = {"model.families": [], "model.second_stage": False}
    model = kind(3) if kind is MultiViewClusterer else kind(settings=quick)
    check_estimator(model, expected_failed_checks=EXPECTED_FAILURES[kind], on_skip=None)
    manual = (Path(__file__).parents[1] / "docs/predict.md").read_text("utf-8")
    assert all(f"`{name}`" in manual for name in EXPECTED_FAILURES[kind])


def test_the_imputer_gives_a_wide_frame_back_whole_and_in_order():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 300)), index=np.arange(40) // 2).add_prefix("x")
    table = table.astype({"x1": "float32", "x2": "Float64"}).copy().assign(side=[*"ab"] * 20)
    given = table.mask(rng.random(table.shape) < 0.1)
    imputer = MultiViewImputer([slice(None, None, -2), slice(1, 298, 2)])
    filled = imputer.fit_transform(given)
    pd.testing.assert_frame_equal(
        filled.mask(given.isna().to_numpy()), given, check_dtype=False, check_exact=True
    )
    assert filled.columns[filled.isna().any()].tolist() == ["x299"]  # No view has it.
    with warnings.catch_warnings(action="error"):
        filled["more"] = 1  # pandas warns of a frame that is in many pieces.
