from dataclasses import replace

import numpy as np
import pytest
import torch

from mvplatform import Batch, Model, UserError, resolve, run
from mvplatform.testing import toy_data

DATA = toy_data("clustering")
SMALL = {"use": "slcce", "hidden": [32], "width": 8, "train": {"epochs": 10, "lr": 0.01}}


def fit(data=DATA, changes=None):
    recipe = {"task": "clustering", "model": SMALL}
    return run(recipe, data=data, set=changes or {}, device="cpu").trials[0]


def with_views(*patterns):
    """Complete toy data whose rows take these presence patterns in turn."""
    data = toy_data("clustering", views=(6,) * len(patterns[0]), missing=0)
    return data.keep_views(np.resize(np.array(patterns, bool), data.present.shape))


@pytest.fixture(scope="module")
def plain():
    return fit()


def test_it_finds_the_classes(plain):
    assert plain.record["metrics"]["acc"] > 0.95


def test_new_rows_get_the_scores_of_their_fitted_twins(plain):
    rows = np.array([17, 3, 60])
    scores = plain.model.pipeline.predict(DATA.take(rows))
    np.testing.assert_allclose(scores, plain.scores[rows], atol=1e-5)


def test_labels_have_no_effect(plain):
    shuffled = replace(DATA, labels=DATA.labels.take(np.arange(len(DATA))[::-1]))
    np.testing.assert_array_equal(fit(shuffled).scores, plain.scores)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("consistency", False),
        ("interaction.attention", False),
        ("imputation.soft_labels", False),
        ("noise", 0),
        ("normalize", False),
        ("warm_up", 0),
        ("cluster_start", "random"),
        ("interaction.heads", 1),
        ("interaction.expansion", 1),
        ("interaction.initial_gain", 1),
        ("imputation.k", 1),
        ("imputation.draws", 1),
        ("imputation.embedding_weight", 5),
        ("imputation.donors", 12),
        ("fuser.gamma", 1),
        ("losses.feature_consistency.after_attention", 0),
        ("losses.label_consistency.after_attention", 0),
        ("losses.label_consistency.before_attention", 0),
    ],
)
def test_each_setting_changes_the_scores(plain, key, value):
    scores = fit(changes={f"model.{key}": value}).scores
    assert np.isfinite(scores).all()
    assert not np.array_equal(scores, plain.scores)


def test_scores_are_the_mean_refined_soft_label():
    pipeline = fit(changes={"model.imputation.draws": 1}).model.pipeline
    outputs = pipeline.model.evaluate(Batch.of(pipeline.transform(DATA)))
    expected = outputs["slcce.refined_logits"].softmax(2).mean(1)
    np.testing.assert_allclose(pipeline.predict(DATA), expected, atol=1e-6)


def test_views_and_clusters_inform_each_other_through_attention_alone(plain):
    def crossings(trial):
        interaction = trial.model.pipeline.model.interaction
        inputs = torch.randn(1, 3, 8, requires_grad=True), torch.randn(4, 8, requires_grad=True)
        refined = interaction(*inputs)
        to_views = torch.autograd.grad(refined.second_layer.sum(), inputs[1], retain_graph=True)
        to_clusters = torch.autograd.grad(refined.clusters.sum(), inputs[0])
        return [bool(gradient.any()) for gradient in (*to_views, *to_clusters)]

    assert crossings(plain) == [True, True]
    assert crossings(fit(changes={"model.interaction.attention": False})) == [False, False]


def test_a_bank_stops_growing_at_its_limit():
    model = fit(changes={"model.imputation.donors": 12}).model.pipeline.model
    assert [len(bank.keys) for bank in model.imputation.banks] == [12, 12, 12]


def test_two_views_that_share_no_sample_train_through_a_third():
    data = with_views([1, 1, 0], [0, 1, 1], [1, 0, 0])
    assert fit(data, {"model.train.epochs": 30}).record["metrics"]["acc"] > 0.9


@pytest.mark.parametrize(
    ("data", "changes", "message"),
    [
        (with_views([1]), {}, "at least 2 views"),
        (with_views([1, 1]), {"clusters": 121}, "121"),
        (with_views([1, 1, 0]), {}, "view2"),
        (with_views([1, 0], [0, 1]), {}, "view0.*view1.*share"),
    ],
    ids=["one view", "more clusters than rows", "an empty view", "no shared sample"],
)
def test_bad_input_is_refused_by_name(data, changes, message):
    with pytest.raises(UserError, match=message):
        fit(data, changes)


def test_heads_must_divide_the_width():
    with pytest.raises(UserError, match=r"heads \(2\) must divide the width \(9\)"):
        resolve(Model, {"use": "slcce", "width": 9})
