import numpy as np
import pytest
import torch
from torch import nn

from mvplatform import Batch, UserError, run
from mvplatform.testing import toy_data

DATA = toy_data("clustering")
RECIPE = {
    "task": "clustering",
    "model": {
        "use": "completer",
        "hidden": [32],
        "width": 8,
        "losses": {"dual_prediction": {"start": 2, "hidden": [16]}},
        "train": {"epochs": 50, "lr": 0.01},
    },
}


def fit(data=DATA, **settings):
    changes = {f"model.{key}": value for key, value in settings.items()}
    return run(RECIPE, data=data, set=changes, device="cpu").trials[0]


def rows_having(*kinds):
    """Toy data in which row i has the views that the digits of `kinds[i % len(kinds)]` mark."""
    mask = [[digit == "1" for digit in kinds[row % len(kinds)]] for row in range(120)]
    return toy_data("clustering", views=[7] * len(kinds[0]), missing=0).keep_views(np.array(mask))


def codes_and_predictor(trial, data):
    model, inputs = trial.model.pipeline.model, trial.model.pipeline.transform(data)
    codes = model.evaluate(Batch.of(inputs))["embedding"].view(len(data), len(data.views), -1)
    return codes, model.losses["dual_prediction"].predict


@pytest.fixture(scope="module")
def plain():
    return fit()


def test_it_finds_the_classes(plain):
    assert plain.record["metrics"]["acc"] > 0.9


def test_the_published_recipe_builds_the_published_layers():
    changes = {"model.train.epochs": 1}
    result = run("completer_scene15", data=rows_having("11"), set=changes, seeds=[0])
    model = result.trials[0].model.pipeline.model

    def sizes(module):
        return [layer.out_features for layer in module.modules() if isinstance(layer, nn.Linear)]

    assert sizes(model.encoders[0]) == [1024, 1024, 1024, 128]
    assert sizes(model.decoders[0]) == [1024, 1024, 1024, 7]
    assert sizes(model.losses["dual_prediction"]) == [128, 256, 128, 256, 128, 128] * 2


def test_an_absent_code_is_the_mean_prediction():
    data = rows_having("110", "111", "101")
    z, predict = codes_and_predictor(fit(data), data)
    torch.testing.assert_close(z[::3, 2], (predict(0, 2, z[::3, 0]) + predict(1, 2, z[::3, 1])) / 2)


def test_the_core_view_is_recovered_first_and_predicts_the_rest():
    data = rows_having("010", "111", "111")
    z, predict = codes_and_predictor(fit(data, scheme="core_view"), data)
    torch.testing.assert_close(z[::3, 0], predict(1, 0, z[::3, 1]))
    torch.testing.assert_close(z[::3, 2], predict(0, 2, z[::3, 0]))


def test_views_that_share_no_sample_are_joined_through_a_third():
    data = rows_having("100", "110", "011")
    trial = fit(data)
    z, predict = codes_and_predictor(trial, data)
    torch.testing.assert_close(z[::3, 2], predict(1, 2, z[::3, 1]))
    assert trial.record["metrics"]["acc"] > 0.9


@pytest.mark.parametrize("prediction", [None, {"start": 50}], ids=["absent", "never started"])
def test_without_trained_predictors_a_row_keeps_its_own_code(prediction):
    data = rows_having("10", "11", "11")
    joined = fit(data, losses={"dual_prediction": prediction}).model.pipeline.embed(data)
    np.testing.assert_allclose(joined[::3, 8:], joined[::3, :8], atol=1e-6)


def test_rows_with_one_view_are_not_trained_on():
    data = rows_having("10", "11", "11")
    everyone, complete = (
        fit(rows, transforms=[]).model.pipeline.embed(data)
        for rows in (data, data.take(np.flatnonzero(data.present.all(1))))
    )
    np.testing.assert_allclose(everyone, complete, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"scheme": "complete_graph"},
        {"scheme": "core_view"},
        {"losses": {"mutual_information": {"alpha": 0}}},
        {"losses": {"reconstruction": None}},
    ],
)
def test_each_setting_changes_the_scores(plain, settings):
    assert not np.allclose(fit(**settings).scores, plain.scores)


@pytest.mark.parametrize(
    ("kinds", "scheme", "message"),
    [
        (["1"], "pairwise", "at least 2 views"),
        (["101"], "pairwise", "view1"),
        (["1100", "0011"], "pairwise", "view1.*view2.*share"),
        (["110", "011"], "core_view", "complete samples, and the data has 0"),
    ],
)
def test_unusable_views_are_refused_by_name(kinds, scheme, message):
    with pytest.raises(UserError, match=message):
        fit(rows_having(*kinds), scheme=scheme)
