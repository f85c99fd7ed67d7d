"""Clustering, classification, the ensemble and outside predictions."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import mvplatform
from mvplatform import Labels, Model, UserError, hookimpl
from mvplatform.testing import toy_data

NETWORK = {"use": "network", "width": 16, "train": {"epochs": 30, "lr": 0.02}}
CLUSTER = """task: clustering
model: {use: network, width: 8, losses: [reconstruction], train: {epochs: 40}}"""


def plugin(model):
    return [SimpleNamespace(register_models=hookimpl(lambda: [model]))]


def test_clustering_sees_no_labels_and_a_collapse_is_flagged():
    class Lump(Model):
        name, tasks = "lump", ("clustering",)

        def fit(self, train, context):
            assert train.labels is context.validation is context.score is None

        def predict(self, data):
            return np.zeros((len(data), self.shape.outputs))

    summary = mvplatform.run(
        {"model": "lump"}, data=toy_data("clustering"), plugins=plugin(Lump)
    ).summary
    assert summary["collapsed"] and summary["clusters"][0]["sizes"] == [120, 0, 0, 0]
    assert summary["metrics"]["acc"]["mean"] == 0.25 and summary["selected_by"] == "no epochs"


def test_too_many_clusters_are_flagged_in_the_table(mvp, folder):
    (folder / "r.yaml").write_text(CLUSTER)
    classes = np.arange(60) % 3
    np.savez("three.npz", a=np.eye(3)[classes], b=np.eye(4)[classes], labels=classes)
    shown = mvp("run", "r.yaml", "--data=three.npz", "--set=clusters=8", "--out=out").stdout
    assert "COLLAPSED" in shown and "5 empty" in shown
    assert json.loads((folder / "out/result.json").read_text())["clusters"][0]["empty"] == 5
    assert (
        "61 clusters"
        in mvp("run", "r.yaml", "--data=three.npz", "--set=clusters=61", status=2).stderr
    )


def test_data_without_labels_is_clustered_with_no_scores(mvp, folder, save_npz):
    (folder / "r.yaml").write_text(CLUSTER)
    arguments = [
        "run",
        "r.yaml",
        "--data",
        save_npz(toy_data("clustering").without_labels()),
        "--out=out",
    ]
    assert "clusters=NUMBER" in mvp(*arguments, status=2).stderr
    assert "no scores" in mvp(*arguments, "--set=clusters=4").stdout
    assert json.loads((folder / "out/result.json").read_text())["metrics"] == {}
    mvp("predict", "out", "data.npz", "--out=again.csv")
    clusters = pd.read_csv("out/seed-0/predictions.csv")
    assert list(clusters) == ["id", "cluster"] and clusters.equals(pd.read_csv("again.csv"))


def test_classification_keeps_class_shares_and_takes_unlabelled_rows():
    data = toy_data("classification", rows=200)
    classes = np.where(np.arange(200) < 40, -1, data.labels.classes)
    data = replace(data, labels=Labels.from_classes(classes, [*"abcd"]))
    test = mvplatform.plan_for({"model": NETWORK}, data=data).rows(0).test.labels
    assert test.values.sum(0) == pytest.approx(0.15 * data.labels.values.sum(0), abs=1)
    result = mvplatform.run({"model": NETWORK}, data=data)
    assert list(result.metrics) == ["acc", "macro_f1", "balanced_acc", "auroc", "log_loss"]
    assert result.metrics["acc"]["mean"] > 0.9


class Timid(Model):
    """Ranks well, but no score reaches 0.5."""

    name = "timid"

    def fit(self, train, context):
        weights = np.linalg.lstsq(train.views[0].values, train.labels.values - 0.35)[0]
        self.keep(map=torch.tensor(weights))

    def predict(self, data):
        return 1 / (1 + np.exp(3 - data.views[0].values @ self.map.numpy()))


@pytest.mark.parametrize("validation", [0.15, 0.0])
def test_ensemble_calibrates_and_drops_a_useless_member(validation):
    data = toy_data(rows=5000, views=[3, 4], missing=0, informative=[0])
    useless = {"use": "network", "width": 4, "transforms": [], "train": {"epochs": 1}}
    recipe = {
        "model": {"use": "ensemble", "members": ["timid", useless]},
        "split": {"validation": validation},
    }
    trial = mvplatform.run(recipe, data=data, plugins=plugin(Timid)).trials[0]
    good, bad = trial.record["chosen"]["stack"]["weights"]
    assert good > 3 and bad < good / 10
    truth = data.labels.values[trial.ids]
    for low in (0, 0.3, 0.7):
        band = (trial.scores >= low) & (trial.scores < low + 0.3)
        rate = trial.scores[band].mean()
        error = np.sqrt(rate * (1 - rate) / band.sum())
        assert truth[band].mean() == pytest.approx(rate, abs=3 * error)
    assert [m.spec.dump()["transforms"] for m in trial.model.pipeline.model.members][1] == []


@pytest.mark.parametrize("task", ["multilabel", "clustering"])
def test_outside_predictions_score_like_our_own(folder, task):
    data, model = (
        toy_data(task),
        NETWORK | ({"losses": ["reconstruction"]} if task == "clustering" else {}),
    )
    ours = mvplatform.run({"task": task, "model": model}, data=data, seeds=[0, 1], out="ours")
    recipe = {
        "task": task,
        "model": {"use": "external", "path": "ours/seed-{seed}/predictions.csv"},
    }
    theirs = mvplatform.run(recipe, data=data, seeds=[0, 1], out="theirs")
    assert theirs.metrics == ours.metrics and theirs.summary["masks"] == ours.summary["masks"]
    pd.read_csv("ours/seed-0/predictions.csv")[1:].to_csv("short.csv", index=False)
    with pytest.raises(UserError, match="no numeric scores for 1 of"):
        mvplatform.run(recipe, data=data, set={"model.path": "short.csv"})
