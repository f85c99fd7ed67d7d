import numpy as np
import pytest
import torch

from mvplatform import Batch, Dataset, Labels, Model, Shape, UserError, View, resolve, run

SHAPE = Shape("multilabel", (10, 5), 3)
SMALL = {"use": "dicnet", "widths": [16], "train": {"epochs": 2, "batch_size": 512}}


def build(shape=SHAPE, **settings):
    torch.manual_seed(0)
    return resolve(Model, {"use": "dicnet", **settings}).build(shape)


def fit(model, **recipe):
    recipe = {"extends": "protocol_yeast.yaml", "seeds": [0], "model": SMALL | model, **recipe}
    return run(recipe, device="cpu").trials[0]


def widths(layers):
    return [tuple(weight.shape[::-1]) for weight in layers.parameters() if weight.ndim == 2]


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    views = (
        View("a", rng.normal(size=(6, 10)), np.arange(6)),
        View("b", rng.normal(size=(5, 5)), np.arange(3, 8)),
    )
    labels = Labels("multilabel", tuple("xyz"), rng.random((8, 3)) < 0.5, rng.random((8, 3)) < 0.7)
    return Batch.of(Dataset(np.arange(8), views, labels))


@pytest.fixture(scope="module")
def plain():
    return fit({})


def test_the_layers_are_the_published_ones():
    model = build()
    assert widths(model.encoders[0]) == [(10, 8), (8, 8), (8, 1500), (1500, 3)]
    assert widths(model.decoders[0]) == [(3, 3), (3, 1500), (1500, 8), (8, 8), (8, 10)]


def test_a_step_equals_the_dense_formulas(batch):
    model = build()
    codes, error = torch.zeros(8, 2, 3), 0.0
    for view, (x, rows) in enumerate(zip(batch.views, batch.positions, strict=True)):
        raw = model.encoders[view][:-1](x)
        codes[rows, view] = (raw - raw.mean(0)) / (raw.var(0, correction=0) + 1e-5).sqrt()
        error += (model.decoders[view](codes[rows, view]) - x).square().sum() / (8 * x.shape[1])
    p = model.head[-1]((codes.sum(1) / batch.present.sum(1, keepdim=True)).relu()).sigmoid()
    likelihood = batch.labels * p.log() + (1 - batch.labels) * (1 - p).log()
    terms = model.loss_terms(batch, epoch=0)
    torch.testing.assert_close(terms["masked_bce"], -likelihood[batch.known > 0].mean())
    torch.testing.assert_close(terms["reconstruction"], error)
    assert [loss.settings.weight for loss in model.losses.values()] == [1, 0.001, 0.1]


def test_nothing_is_decoded_unless_a_loss_reads_it(batch):
    assert "reconstructions" in build()(batch)
    assert "reconstructions" not in build().eval()(batch)
    assert widths(build(losses={"reconstruction": None}).decoders) == []


@pytest.mark.parametrize(
    "change",
    [
        {"relative_widths": [0.5]},
        {"widths": []},
        {"code_width": 5},
        {"dropout": 0.3},
        {"input_dropout": 0.3},
        {"init": "xavier"},
        {"prior_bias": True},
        {"losses": {"view_contrastive": {"weight": 0.1}}},
        {"losses": {"reconstruction": {"weight": 1.0}}},
    ],
    ids=str,
)
def test_every_setting_changes_the_scores(plain, change):
    assert np.abs(fit(change).scores - plain.scores).max() > 1e-4


def test_a_transductive_run_learns_from_held_out_features():
    whole = {"train": {"epochs": 10, "batch_size": "full"}}
    assert np.abs(fit(whole, transductive=True).scores - fit(whole).scores).max() > 1e-4


def test_the_yeast_recipe_beats_the_label_frequencies():
    result = run("dicnet_yeast", seeds=[0], set={"model.train.epochs": 10}, device="cpu")
    assert result.metrics["ap"]["mean"] > result.summary["prior"]["ap"]["mean"] + 0.02


def test_views_too_wide_for_it_are_refused_before_any_memory_is_taken():
    with pytest.raises(UserError, match=r"100,000 features.*`pca`"):
        build(Shape("multilabel", (100_000, 10), 3))


@pytest.mark.parametrize("task", ["classification", "clustering"])
def test_other_tasks_are_refused_by_name(task):
    with pytest.raises(UserError, match=f"'dicnet' does not serve the task {task}"):
        run({"task": task, "views": "handwritten", "model": "dicnet"})
