"""The auto recipes, as a user runs them on their own data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mvplatform
from mvplatform import Dataset, Labels, View
from mvplatform.testing import toy_data

TASKS = ["multilabel", "classification", "clustering"]


def fit(task, data, **settings):
    settings = {f"model.{name}": value for name, value in settings.items()}
    settings["split.train"] = 0.7  # One fit is enough.
    return mvplatform.run(f"auto_{task}", data=data, set=settings, device="cpu").trials[0]


def score(trial):
    return next(iter(trial.record["metrics"].values()))


def changed(data, change):
    return replace(data, views=tuple(replace(v, values=change(v.values)) for v in data.views))


@pytest.mark.parametrize("task", TASKS)
def test_a_useless_view_does_no_harm(task):
    trial = fit(task, toy_data(task, 240, (6, 9, 30), missing=0.1, informative=[0, 1]))
    assert score(trial) > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_each_view_gets_the_transform_that_it_needs(task):
    data = toy_data(task, 200, (8, 8), missing=0)
    skewed, uneven = data.views
    skewed = replace(skewed, values=np.exp(3 * skewed.values / skewed.values.std()))
    loud_noise = 1e4 * np.random.default_rng(1).normal(size=(200, 1))
    uneven = replace(uneven, values=np.hstack([uneven.values, loud_noise]))
    trial = fit(task, replace(data, views=(skewed, uneven)))
    first, second = (trial.record["chosen"][f"view {view.name}"] for view in data.views)
    assert score(trial) > 0.9
    assert first["power"] < 1
    assert second["scaling"] == "standard" or second["power"] < 1


@pytest.mark.parametrize("task", ["classification", "clustering"])
def test_wide_sparse_counts_keep_their_frequent_columns(task):
    rng = np.random.default_rng(0)
    classes = np.arange(90) % 3

    def text(name):
        topical = 999_000 + 10 * classes[:, None] + rng.integers(10, size=(90, 8))
        words = np.hstack([topical, rng.integers(999_000, size=(90, 8))]).ravel()
        counts = (np.ones(words.size), (np.arange(90).repeat(16), words))
        return View(name, sparse.csr_array(counts, shape=(90, 1_000_000)), np.arange(90))

    data = Dataset(np.arange(90), (text("a"), text("b")), Labels.from_classes(classes, "xyz"))
    settings = {"transforms": [{"use": "frequent_columns", "limit": 100}], "split.train": 0.7}
    trial = mvplatform.run(f"auto_{task}", data=data, set=settings).trials[0]
    assert score(trial) == 1
    assert "a: kept the 100 most frequent of 1,000,000 columns" in trial.record["notes"]


def test_a_view_of_mostly_zeros_is_saved_sparse_however_it_was_stored():
    rng = np.random.default_rng(0)
    classes = np.arange(120) % 3
    rates = 0.005 + 0.03 * (np.arange(2000) % 3 == classes[:, None])
    counts = rng.poisson(rates).astype(np.float32)
    settings = {"model.search.scaling": ["tfidf"], "model.families": ["sparse_linear"]}
    for form in (np.asarray, sparse.csr_array):
        model = mvplatform.MultiViewClassifier(settings=settings)
        saved = model.fit([form(counts[:90])], classes[:90]).model_
        assert model.score([form(counts[90:])], classes[90:]) > 0.9
        assert sum(map(len, saved.files().values())) < counts[:90].nbytes / 3
        new = toy_data("classification", 30, (2000,), missing=0)
        np.testing.assert_allclose(saved.reloaded().predict(new), saved.pipeline.predict(new))


@pytest.mark.parametrize("task", TASKS)
def test_twenty_rows_are_enough(task):
    assert score(fit(task, toy_data(task, 20, outputs=2))) > 0.8


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_the_unit_of_the_features_does_not_matter(task, factor):
    assert score(fit(task, changed(toy_data(task), lambda values: values * factor))) > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_constant_training_views_still_score_new_rows(task):
    data = toy_data(task, 40)
    pipeline = fit(task, changed(data, np.zeros_like)).model.pipeline
    assert np.isfinite(pipeline.predict(data)).all()


@pytest.mark.parametrize("task", TASKS)
def test_landmarks_bound_the_model_and_keep_its_quality(task):
    limits = {"landmarks": 60} | ({} if task == "clustering" else {"exact_rows": 60})
    trial = fit(task, toy_data(task, 300), **limits)
    assert score(trial) > 0.9
    assert all(len(ridge.coefficients) <= 60 for ridge in trial.model.pipeline.model.ridges)


def test_a_view_that_only_unlabelled_rows_have_does_no_harm():
    data = toy_data("classification", 200, missing=0.5)
    classes = np.where(data.present[:, 2], -1, data.labels.classes)
    trial = fit("classification", replace(data, labels=Labels.from_classes(classes, "abcd")))
    assert score(trial) > 0.9
    assert "view2: not used, as 0 labelled training rows have it" in trial.record["notes"]


def test_a_label_that_is_seldom_known_is_not_taken_for_absent():
    data = toy_data("multilabel", 400)
    known = np.ones_like(data.labels.known)
    known[:, 0] = np.arange(400) % 4 == 0
    trial = fit("multilabel", replace(data, labels=replace(data.labels, known=known)))
    present = data.labels.values[trial.ids, 0]
    assert np.mean((trial.scores[:, 0] > 0.5) == present) > 0.9


@pytest.mark.parametrize("task", ["multilabel", "classification"])
def test_scores_are_probabilities_that_admit_ignorance(task):
    sure = fit(task, toy_data(task, 300)).scores
    unsure = fit(task, toy_data(task, 300, informative=[])).scores
    assert 0 <= sure.min() <= sure.max() <= 1
    assert sure.max(1).mean() > 0.9
    assert unsure.max(1).mean() < 0.5


def test_a_refit_repeats_the_choices():
    data = toy_data("multilabel")
    chosen = fit("multilabel", data).record["chosen"]
    chosen["view view0"] |= {"ridge": 7.0, "power": 0.4}
    plan = mvplatform.plan_for("auto_multilabel", data=data)
    again = plan.fit(data, 0, mvplatform.pick_device("cpu"), chosen=chosen).model.chosen
    assert (again["view view0"]["ridge"], again["view view0"]["power"]) == (7.0, 0.4)


@pytest.mark.parametrize(
    ("task", "switches"),
    [
        (
            "multilabel",
            {
                "families": [],
                "class_weight": "balanced",
                "second_stage": False,
                "completion_steps": 0,
                "search.rows": 10,
                "search.ridge": [5.0],
                "search.power": [0.4],
                "search.scaling": ["whitened"],
                "search.bandwidth": [0.3],
            },
        ),
        ("clustering", {"neighbours": 3, "shrinkages": [], "rounds": 1, "landmarks": 100}),
    ],
)
def test_every_setting_changes_the_scores(task, switches):
    noise = np.random.default_rng(0).normal
    data = changed(toy_data(task, 150), lambda values: values + noise(0, 2, values.shape))
    if task == "multilabel":
        data = replace(data, labels=replace(data.labels, known=noise(size=(150, 4)) > -0.5))
    usual = fit(task, data).scores
    for name, value in switches.items():
        assert not np.allclose(fit(task, data, **{name: value}).scores, usual, atol=1e-4), name


def test_tables_with_blanks_and_text_run_and_the_choices_are_printed(mvp, folder):
    data = toy_data("classification", 60, (4, 3), missing=0)
    tables = [pd.DataFrame(view.values).add_prefix("x") for view in data.views]
    tables[0].iloc[::7, 1] = np.nan
    tables[1]["site"] = np.array(["north", "south"])[np.arange(60) % 2]
    tables.append(pd.DataFrame({"kind": np.array(list("abcd"))[data.labels.classes]}))
    (folder / "tables").mkdir()
    for name, one in zip(("blood", "survey", "labels"), tables, strict=True):
        one.to_csv(folder / "tables" / f"{name}.csv", index_label="id")
    printed = mvp("run", "auto_classification", "--data", "tables").output
    assert all(word in printed for word in ("filled", "one-hot", "view blood", "bandwidth"))


def test_labels_that_few_features_cannot_tell_stay_near_their_frequency():
    rng = np.random.default_rng(0)
    values = rng.random((800, 4)) < 0.3
    views = (View(f"noise{n}", rng.random((800, n), np.float32), np.arange(800)) for n in (1, 2))
    labels = Labels("multilabel", tuple("abcd"), values, np.ones_like(values))
    assert fit("multilabel", Dataset(np.arange(800), tuple(views), labels)).scores.std() < 0.05
