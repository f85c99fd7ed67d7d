"""Cross-validation, groups, copies and intervals."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import mvplatform
from mvplatform import Dataset, Labels, UserError, View
from mvplatform.data.copies import find_copies
from mvplatform.testing import toy_data

NETWORK = {"use": "network", "width": 16, "train": {"epochs": 20, "lr": 0.03}}


def one_view(values, classes, groups=None):
    rows = np.arange(len(classes))
    return Dataset(rows, (View("x", values, rows),), Labels.from_classes(classes, "ab"), groups)


@pytest.fixture
def visits():
    """Four nearly equal visits of 60 patients, whose classes are random."""
    rng, patient = np.random.default_rng(0), np.arange(240) // 4
    values = rng.normal(size=(60, 80))[patient] + 0.01 * rng.normal(size=(240, 80))
    return one_view(values, rng.integers(2, size=60)[patient], patient)


def accuracy(data, split, model=NETWORK):
    return mvplatform.run({"model": model, "split": split}, data=data).metrics["acc"]["mean"]


@pytest.mark.parametrize("split", ["kfold", {"train": 0.5, "validation": 0.1}])
def test_a_patients_visits_and_a_rows_copies_stay_together(visits, split):
    assert accuracy(replace(visits, groups=None), split) > 0.8
    assert accuracy(visits, split) < 0.7
    copied = one_view(visits.views[0].values[visits.groups * 4], visits.labels.classes)
    assert accuracy(copied, split) < 0.7


def test_the_ensembles_inner_folds_keep_groups_too(visits):
    recipe = {"model": {"use": "ensemble", "members": [NETWORK]}, "split": {"validation": 0}}
    grouped, leaky = (
        mvplatform.run(recipe, data=data).record.chosen[0]["stack"]["weights"][0]
        for data in (visits, replace(visits, groups=None))
    )
    assert grouped < 0.1 and leaky > 0.3


def test_rows_that_repeat_by_chance_are_no_copies():
    rng, classes = np.random.default_rng(0), np.arange(500) % 2
    assert find_copies(one_view(rng.integers(1, 6, (500, 3)), classes)) is None
    ratings = rng.integers(1, 6, (500, 30))
    ratings[7] = ratings[3]
    assert np.flatnonzero(find_copies(one_view(ratings, classes)) != np.arange(500)).tolist() == [7]


def test_kfold_scores_each_labelled_row_once_and_saves_a_fit_on_all(mvp, folder, save_npz):
    data = toy_data("classification")
    np.savez(
        "d.npz",
        x=data.views[0].values[:, :2],
        labels=(y := data.labels.classes[data.views[0].rows]),
    )
    options = ["--data=d.npz", "--set=model=prior", "--out=r"]
    printed = mvp("run", "auto_classification", *options).stdout
    assert f"{len(y)} test rows, by 5-fold cross-validation" in printed
    assert "no better than guessing" in printed and "95% interval" in printed
    assert pd.read_csv("r/seed-0/predictions.csv")["id"].tolist() == list(range(len(y)))
    assert pd.read_csv("r/seed-0/confusion.csv").iloc[:, 1:].sum(axis=1).tolist() == [
        *np.bincount(y)
    ]
    for model in ("r/seed-0/model", "r/model"):
        assert mvplatform.load(model).predict("d.npz")[0] == pytest.approx(np.bincount(y) / len(y))
    assert (
        "Wrote 5 folds"
        in mvp("run", "auto_classification", *options, "--export-folds=f.mat").stdout
    )


@pytest.mark.parametrize(
    ("rows", "changes", "folds"),
    [(2000, {}, 5), (2001, {}, 1), (99, {"split.train": 0.6}, 1), (99, {"split": "kfold"}, 5)],
)
def test_auto_cross_validates_small_data_unless_a_share_is_given(rows, changes, folds):
    options = {"data": toy_data(rows=rows), "set": {"model": "prior"} | changes}
    assert mvplatform.run("auto_multilabel", **options).record.folds == folds


def test_kfold_replaces_the_shares_of_a_recipe_that_it_extends():
    changes = {"model": "prior", "split": {"use": "kfold", "k": 3}}
    assert mvplatform.run("quickstart", set=changes).record.rows[0]["test"] == 2417


def test_more_folds_than_groups_are_refused(visits):
    with pytest.raises(UserError, match="61 folds cannot be made of 60 labelled groups"):
        accuracy(visits, {"use": "kfold", "k": 61})


@pytest.mark.parametrize(("rows", "size"), [(400, 1), (400, 4), (40_000, 1)])
def test_an_interval_is_as_wide_as_the_binomial_one_of_its_groups(folder, rows, size):
    groups = np.arange(rows) // size
    classes = (np.random.default_rng(0).random(rows) < 0.3)[groups].astype(int)
    data = one_view(np.arange(rows, dtype=float)[:, None], classes, groups)
    mvplatform.run({"model": "prior", "split": {"train": 0.3, "validation": 0}}, data=data, out="r")
    low, high = json.loads((folder / "r/result.json").read_text())["intervals"]["acc"]
    assert high - low == pytest.approx(3.92 * np.sqrt(0.21 * size / (0.7 * rows)), rel=0.2)


def test_the_metrics_of_classes_and_labels_are_scikit_learns():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet(np.ones(4), 120).round(1) + 0.01  # With ties.
    scores /= scores.sum(1, keepdims=True)
    plan = mvplatform.plan_for({"model": "prior"}, data=toy_data("classification"))
    truth = plan.data.labels
    ours, y = plan.measure(scores, truth), truth.classes
    assert ours["auroc"] == pytest.approx(metrics.roc_auc_score(y, scores, multi_class="ovr"))
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(y, scores))
    assert ours["balanced_acc"] == pytest.approx(
        metrics.balanced_accuracy_score(y, scores.argmax(1))
    )
    plan = mvplatform.plan_for({"model": "prior", "metrics": ["macro_auc", "map"]}, data=toy_data())
    ours, y = plan.measure(scores, plan.data.labels), plan.data.labels.values
    assert ours["macro_auc"] == pytest.approx(metrics.roc_auc_score(y, scores))
    assert ours["map"] == pytest.approx(metrics.average_precision_score(y, scores))


def test_a_splitter_may_give_lists_and_masks_but_not_divide_a_group(plugin):
    class Halves(mvplatform.Splitter):
        name = "halves"

        def divide(self, data, seed, rng):
            yield list(range(50)), [], np.arange(len(data)) >= 50

    recipe = {"model": "prior", "split": "halves"}
    trial = mvplatform.run(recipe, data=toy_data(), plugins=plugin(Halves)).trials[0]
    assert trial.ids.tolist() == list(range(50, 120))
    assert trial.record["rows"] == {"train": 50, "validation": 0, "test": 70}
    grouped = replace(toy_data(), groups=np.arange(120) // 4)
    with pytest.raises(UserError, match="'halves' divides 1 groups"):
        mvplatform.run(recipe, data=grouped, plugins=plugin(Halves))


def test_a_metric_that_the_saved_clusters_cannot_give_has_no_interval(folder, plugin):
    class Confidence(mvplatform.Metric):
        name = "confidence"

        def measure(self, outcome):
            return outcome.scores.max(1).mean()

    model = NETWORK | {"losses": ["reconstruction"]}
    recipe = {"task": "clustering", "model": model, "metrics": ["confidence"]}
    result = mvplatform.run(
        recipe, data=toy_data("clustering"), plugins=plugin(Confidence), out="r"
    )
    assert list(result.summary["intervals"]) == ["acc", "nmi", "ari"]
