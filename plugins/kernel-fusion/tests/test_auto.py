"""The recipe `auto`, which takes its task from the labels and its model from the task."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import mvplatform
from mvplatform import Labels, Task, UserError, hookimpl
from mvplatform.testing import toy_data


@pytest.mark.parametrize("task", ["multilabel", "classification", "regression"])
def test_the_labels_decide_the_task(task):
    data = toy_data(task)
    found, named = (mvplatform.plan_for(name, data=data) for name in ("auto", f"auto_{task}"))
    assert found.recipe.dump() == named.recipe.dump()


def test_data_without_labels_is_clustered_and_settings_reach_the_model():
    data = toy_data().without_labels()
    recipe = mvplatform.plan_for("auto", data=data, set={"clusters": 3, "model.rounds": 2}).recipe
    assert (recipe.task, recipe.model.use) == ("clustering", "kernel_clustering")
    assert recipe.model.settings.rounds == 2
    with pytest.raises(UserError, match=r"model\.round: no such key.*rounds"):
        mvplatform.plan_for("auto", data=data, set={"clusters": 3, "model.round": 2})


def test_a_task_of_a_plugin_brings_its_own_model():
    class Counting(Task):
        """Counts."""

        name, target_kind, metrics, default_model = "counting", "counts", ("distance",), "prior"

        def example(self, signal, rng):
            return Labels("counts", ("n",), signal[:, :1], np.ones((len(signal), 1)))

    @hookimpl
    def register_tasks():
        return [Counting]

    class Distance(mvplatform.Metric):
        """The mean error."""

        name, target_kinds, higher_is_better = "distance", ("counts",), False

        def measure(self, outcome):
            return np.abs(outcome.scores - outcome.truth.values).mean()

    @hookimpl
    def register_metrics():
        return [Distance]

    data = toy_data("regression")
    data = replace(data, labels=replace(data.labels, kind="counts"))
    plugin = SimpleNamespace(register_tasks=register_tasks, register_metrics=register_metrics)
    assert mvplatform.run("auto", data=data, plugins=[plugin]).summary["model"] == "prior"


def test_regression_takes_several_targets_of_any_size_with_some_unknown():
    data = toy_data("regression", 200, outputs=3)
    values = data.labels.values * [1, 1e-6, 1e3] + [0, 0, 1e12]
    known = np.random.default_rng(0).random(values.shape) < 0.7
    data = replace(data, labels=replace(data.labels, values=values, known=known))
    result = mvplatform.run("auto", data=data, set={"split.train": 0.6})
    assert result.metrics["r2"]["mean"] > 0.8
