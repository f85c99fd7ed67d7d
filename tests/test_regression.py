"""Numeric targets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import mvplatform
from mvplatform import UserError
from mvplatform.testing import toy_data

NETWORK = {"use": "network", "width": 32, "dropout": 0, "input_dropout": 0, "train": {"lr": 0.02}}


@pytest.fixture
def prices(folder):
    """Two targets, of very different sizes, with a third of the second unknown."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300, 3))
    targets = pd.DataFrame({"time": 1.7e9 + 30 * a[:, 0], "dose": 1e-4 * (a[:, 1] - b[:, 0])})
    targets.loc[::3, "dose"] = np.nan
    (folder / "d").mkdir()
    for name, table in {
        "a": pd.DataFrame(a).add_prefix("a"),
        "b": pd.DataFrame(b).add_prefix("b"),
        "labels": targets,
    }.items():
        table.to_csv(f"d/{name}.csv", index_label="id")
    return targets


@pytest.mark.parametrize("model", [NETWORK, {"use": "ensemble", "members": [NETWORK, "prior"]}])
def test_targets_of_any_scale_are_learned_scored_and_predicted(mvp, prices, model):
    result = mvplatform.run({"model": model}, data="d", out="r")
    assert result.record.task == "regression" and result.record.prior["r2"].mean < 0.01
    mvp("predict", "r", "d", "--out=all.csv")
    tested, everything = (
        pd.read_csv(x, index_col="id") for x in ("r/seed-0/predictions.csv", "all.csv")
    )
    assert list(tested) == ["time", "dose"]
    assert ((everything.loc[tested.index] - tested).abs().max() < 1e-3 * prices.std()).all()
    pairs = [
        pd.concat([prices[name], tested[name]], axis=1).dropna().to_numpy().T for name in tested
    ]
    ours, (truth, scores) = {k: v.mean for k, v in result.record.metrics.items()}, np.hstack(pairs)
    assert ours["r2"] == pytest.approx(np.mean([metrics.r2_score(*pair) for pair in pairs]))
    assert ours["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, scores))
    assert ours["mae"] == pytest.approx(metrics.mean_absolute_error(truth, scores))
    assert ours["r2"] > 0.95


def test_an_unknown_target_is_not_zero():
    data = toy_data("regression", rows=300)
    data = replace(data, labels=replace(data.labels, values=data.labels.values + 50))
    recipe = {"model": NETWORK, "corruptors": [{"use": "missing_labels", "rate": 0.6}]}
    assert mvplatform.run(recipe, data=data).metrics["r2"]["mean"] > 0.7


class OldModel(mvplatform.Model):
    """Says nothing of the targets that it takes, like any model of the first release."""

    name = "old"
    fit = predict = None


@pytest.mark.parametrize("model", ["old", "dmhnf", {"use": "network", "losses": ["masked_bce"]}])
def test_a_part_that_takes_no_numbers_is_refused_by_name(plugin, model):
    options = {"data": toy_data("regression"), "plugins": plugin(OldModel)}
    with pytest.raises(UserError, match="does not serve the task regression"):
        mvplatform.run({"model": model, "task": "regression"}, **options)
    with pytest.raises(UserError, match="numbers"):
        mvplatform.run({"model": model}, **options)


def test_a_constant_target_is_refused():
    data = toy_data("regression")
    data.labels.values[:, 2] = 7.5
    with pytest.raises(UserError, match="'label2' is constant"):
        mvplatform.run({"model": "prior"}, data=data)


def test_a_model_that_takes_no_numbers_is_named_where_the_recipe_has_no_task():
    with pytest.raises(UserError, match=r"'dicnet' serves multilabel.*the data has numbers"):
        mvplatform.run({"model": "dicnet"}, data=toy_data("regression"))
