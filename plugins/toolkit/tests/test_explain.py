import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance

import mvplatform
from mvplatform import Dataset, Labels, Model, MultiViewRegressor, hookimpl
from mvplatform.data import make_view, number_labels
from mvplatform.evaluation import run_trial
from mvplatform.testing import toy_data
from mvplatform_toolkit.explain.features import important_features
from mvplatform_toolkit.explain.held_out import HeldOut
from mvplatform_toolkit.explain.shuffling import with_cells_from

NETWORK = {"use": "network", "width": 8, "train": {"epochs": 15, "lr": 0.03}}


@pytest.fixture
def explain(mvp):
    def found(data, *options, recipe=None):
        if data:
            mvplatform.run(recipe or "auto", data=data, out="run", seeds=[0], refit=False)
        return json.loads(mvp("explain", "run", "--json", *options).stdout)

    return found


@pytest.fixture
def assays(folder):
    """`=dose` tells the class. A third of the rows lack it, and have only noise."""
    rng, classes = np.random.default_rng(0), np.arange(120) % 2
    (folder / "data").mkdir()
    tables = {
        "blood": ["id,=dose,site"]
        + [f"{n},{6 * classes[n] + rng.normal()},{rng.choice([*'ab'])}" for n in range(40, 120)],
        "noise": ["id,x", *(f"{n},{rng.normal()}" for n in range(120))],
        "labels": ["id,label", *(f"{n},{['no', 'yes'][classes[n]]}" for n in range(120))],
    }
    for name, lines in tables.items():
        (folder / f"data/{name}.csv").write_text("\n".join(lines))
    return "data"


def test_views_patterns_and_features_of_a_cross_validation(explain, assays, mvp):
    found = explain(assays)
    scored = json.loads(Path("run/result.json").read_bytes())["metrics"]["acc"]["mean"]
    assert (found["rows"], found["score"]["value"]) == (120, pytest.approx(scored))
    blood, noise = found["views"]
    assert blood["alone"]["rows"] == blood["removed"]["rows"] == 80
    assert blood["alone"]["score"]["low"] > 0.9 and blood["removed"]["change"]["high"] < -0.2
    assert noise["removed"]["change"]["low"] <= 0 <= noise["removed"]["change"]["high"]
    patterns = {"+".join(x["views"]): x for x in found["patterns"]}
    assert patterns["blood"]["natural"] is None and patterns["noise"]["given"]["rows"] == 120
    lacking = patterns["noise"]["natural"]
    assert lacking["rows"] == 40 and lacking["score"]["value"] < 0.7
    printed = mvp("explain", "run", "--out=genes.csv", "--figure=genes.svg").stdout
    assert "no clear change: 'noise'." in printed and "rows with only these" in printed
    header, *lines = csv.reader(Path("genes.csv").read_text().splitlines())
    assert header == ["view", "feature", "importance"] and lines[0][:2] == ["blood", "'=dose"]
    importances = [float(line[2]) for line in lines]
    assert len(lines) == 3 and importances == sorted(importances, reverse=True)
    assert "=dose" in Path("genes.svg").read_text() and Path("run/importance.png").exists()


def test_a_model_that_only_remembers_its_rows_has_no_useful_view(explain, save_npz):
    data = toy_data("classification", rows=80, missing=0)
    classes = np.random.default_rng(0).integers(2, size=80)
    eager = NETWORK | {"width": 64, "dropout": 0, "input_dropout": 0}
    recipe = {"model": eager, "split": {"use": "kfold", "k": 2, "validation": 0}}
    found = explain(
        save_npz(replace(data, labels=Labels.from_classes(classes, "ab"))), recipe=recipe
    )
    assert mvplatform.load("run").score("data.npz")["acc"] > 0.75 > 0.65 > found["score"]["value"]


@pytest.mark.parametrize("task", ["multilabel", "regression", "clustering", "no labels"])
def test_every_task_finds_the_view_with_the_signal(task, explain, save_npz):
    data = toy_data("clustering" if task == "no labels" else task, rows=200, missing=0)
    noise = make_view("noise", np.random.default_rng(0).normal(size=(200, 2)))
    data = replace(data, views=(noise, data.views[0]))
    recipe = {"model": NETWORK, "task": task}
    if task in ("clustering", "no labels"):
        recipe = {"extends": "auto_clustering", "clusters": 4}
    found = explain(save_npz(data.without_labels() if task == "no labels" else data), recipe=recipe)
    worth = {x["view"]: x["removed"]["change"] for x in found["views"]}
    assert worth.pop("noise")["value"] > -0.1 > worth.popitem()[1]["high"]
    assert found["features"][0]["view"] != "noise"


def test_retraining_scores_a_view_as_a_run_on_that_view_does(explain, save_npz):
    data, recipe = save_npz(toy_data(missing=0)), {"model": NETWORK}
    found = explain(data, "--retrain", "--metric=auc", "--top=2", recipe=recipe)["views"][0]
    alone = mvplatform.run(recipe | {"select_views": [found["view"]]}, data=data, seeds=[0])
    assert found["alone"]["score"]["value"] == pytest.approx(alone.metrics["auc"]["mean"])


def test_what_cannot_be_explained_is_refused_and_nothing_is_lost(explain, assays, mvp, folder):
    steps = ["one_hot", {"use": "standardize", "views": [1]}]
    before = explain(assays, recipe={"model": NETWORK, "transforms": steps})
    (folder / "mine.png").write_text("mine")
    for options, message in [
        (["--seed=4"], "no seed 4"),
        (["--metric=ac"], "Did you mean 'acc'"),
        (["--retrain"], "particular views"),
        (["--out=mine.csv"], "--force"),
        (["--out=x.png"], "another file"),
        (["--out=data/labels.csv", "--force"], "part of the data"),
        (["--out=run/seed-0/predictions.csv", "--force"], "an input"),
    ]:
        assert message in mvp("explain", "run", *options, status=2).stderr
    assert (folder / "mine.png").read_text() == "mine"
    (folder / "data").rename(folder / "moved")
    assert "recipe.yaml" in mvp("explain", "run", status=2).stderr
    recipe = folder / "run/recipe.yaml"
    recipe.write_text(recipe.read_text().replace("../data", "../moved"))
    assert explain(None) == before
    (folder / "moved/noise.csv").write_text("id,x\n0,1\n")
    assert "has changed" in mvp("explain", "run", status=2).stderr


class Formula(Model):
    """Three columns add up, and two matter only together."""

    name = "formula"
    target_kinds = ("numbers",)

    def fit(self, train, context):
        return None

    def predict(self, data):
        return formula(data.views[0].values)[:, None]


def formula(values):
    x = sparse.csr_array(values)[:, [3, 500, 1999, 40, 41]].toarray()
    return 3 * x[:, 0] + x[:, 1] - x[:, 2] + 2 * x[:, 3] * x[:, 4]


class Plugin:
    @hookimpl
    def register_models(self):
        return [Formula]


def held_out(values):
    data = Dataset(
        np.arange(400), (make_view("x", values),), number_labels(formula(values)[:, None])
    )
    recipe = {"model": "formula", "transforms": [], "split": {"train": 0.1, "validation": 0}}
    plan = mvplatform.plan_for(recipe, data=data, plugins=[Plugin()])
    pipeline = run_trial(plan, 0, mvplatform.pick_device("cpu")).model.pipeline
    return HeldOut(plan, 0, [plan.rows(0)], [pipeline])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_five_columns_in_2000_are_found_and_measured_as_scikit_learn_does(form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2000)).astype(np.float32)
    if form is sparse.csr_array:
        values[:, 42:500] = values[:, 501:1999] = 0
        values[rng.random(values.shape) < 0.3] = 0
    held = held_out(form(values))
    found = important_features(held, held.metric("r2"), 12)
    ours = {int(x.name): x.importance.value for x in found[:5]}
    assert ours.keys() == {3, 500, 1999, 40, 41} and found[5].importance.value == 0

    def r2(_, columns, truth):
        rows = values[held.tests[0].ids]
        rows[:, [*ours]] = columns
        return 1 - np.square(formula(rows) - truth).mean() / truth.var()

    test = values[held.tests[0].ids]
    theirs = permutation_importance(
        MultiViewRegressor(),
        test[:, [*ours]],
        formula(test),
        scoring=r2,
        n_repeats=3,
        random_state=0,
    )
    assert [*ours.values()] == pytest.approx(theirs.importances_mean, rel=0.25)


def test_cells_move_in_a_sparse_view_as_in_a_dense_one():
    dense = np.array([[1, 0, np.nan], [0, 2, 3], [4, 0, 0]])
    cells = np.array([[0, 1, 2, 0], [2, 2, 1, 0], [1, 0, 1, 1]])
    moved = with_cells_from(sparse.csr_array(dense), *cells).toarray()
    np.testing.assert_array_equal(moved, with_cells_from(dense, *cells))
    np.testing.assert_array_equal(moved, [[0, 0, 3], [0, 2, np.nan], [4, 2, 0]])
