"""The eight methods through whole runs: their networks, their filling, and bad input."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import normalize
from torch.testing import assert_close

from mvplatform import Batch, Labels, Model, Shape, UserError, plan_for, resolve, run
from mvplatform.testing import toy_data

DATA = toy_data("clustering")


def small(**stages):
    lengths = {name: {"epochs": epochs, "lr": 0.02} for name, epochs in stages.items()}
    return {"hidden": [32], "width": 8, "train": lengths.get("train") or {"stages": lengths}}


SETTINGS = {
    "cbg": {},
    "pimvc": {},
    "scsl": {},
    "cpspan": small(pretrain=10, align=3),
    "apadc": small(train=12),
    "divide": small(train=12) | {"predictor": [16], "decay": 0.5},
    "dvimc": small(pretrain=10, cluster=5) | {"prior_rate": 1.0},
    "vital": small(align=10, rectify=1),
}
every_method = pytest.mark.parametrize("name", SETTINGS)


def fit(name, data=DATA, recipe=None, **settings):
    recipe = {"task": "clustering", "model": {"use": name, **SETTINGS[name]}, **(recipe or {})}
    changes = {f"model.{key}": value for key, value in settings.items()}
    return run(recipe, data=data, set=changes, device="cpu").trials[0]


def rows_having(*kinds):
    """Toy data in which row i has the views that the digits of `kinds[i % len(kinds)]` mark."""
    mask = np.array([[digit == "1" for digit in kind] for kind in kinds])
    complete = toy_data("clustering", views=[7] * mask.shape[1], missing=0)
    return complete.keep_views(np.resize(mask, complete.present.shape))


def opened(trial, data=DATA):
    """The fitted model, the rows as it gets them, and its outputs for them."""
    pipeline = trial.model.pipeline
    batch = Batch.of(pipeline.transform(data))
    return pipeline.model, batch, pipeline.model.evaluate(batch)


@every_method
def test_hidden_views_and_true_classes_change_nothing(name):
    data = toy_data("clustering", missing=0)
    hide = {"corruptors": [{"use": "missing_views", "scheme": "per_sample"}]}
    plan = plan_for({"task": "clustering", "model": name, **hide}, data=data)
    hidden = ~plan.rows(0).train.present
    assert hidden.any()
    views = [replace(x, values=x.values + 9 * hidden[:, [v]]) for v, x in enumerate(data.views)]
    labels = Labels.from_classes(np.arange(len(data)) % 4, data.labels.names)
    other = replace(data, views=tuple(views), labels=labels)
    np.testing.assert_array_equal(fit(name, data, hide).scores, fit(name, other, hide).scores)


@every_method
def test_views_narrower_than_the_clusters_are_used(name):
    trial = fit(name, toy_data("clustering", views=(3, 3, 2), missing=0.1))
    assert trial.record["metrics"]["acc"] > 0.6


@every_method
def test_no_sample_needs_to_be_complete(name):
    assert fit(name, rows_having("110", "011", "101")).record["metrics"]["acc"] > 0.6


@every_method
def test_views_that_share_no_sample_are_refused_by_name(name):
    with pytest.raises(UserError, match=rf"{name} aligns.*view0.*view1"):
        fit(name, rows_having("10", "01"))


@every_method
@pytest.mark.parametrize("value", [0, 1])
def test_rows_that_are_all_equal_give_finite_scores(name, value):
    data = toy_data("clustering", rows=30)
    views = tuple(replace(x, values=np.full_like(x.values, value)) for x in data.views)
    trial = fit(name, replace(data, views=views))
    assert np.isfinite(trial.scores).all() and np.isfinite(trial.model.predict(data)).all()


@pytest.mark.parametrize(
    ("name", "limit"),
    [("scsl", 20_000), ("pimvc", 100_000), ("cpspan", 100_000), ("vital", 100_000)],
)
def test_too_many_rows_are_refused(name, limit):
    with pytest.raises(UserError, match=f"{name} compares.*at most {limit:,}"):
        fit(name, toy_data("clustering", rows=limit + 1, views=(2, 2)))


@pytest.mark.parametrize("name", ["apadc", "divide", "vital"])
def test_too_large_a_batch_is_refused(name):
    with pytest.raises(UserError, match=r"at most 4,096.*batch_size"):
        fit(name, toy_data("clustering", rows=4097), train={"batch_size": "full"})


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("cpspan", {"encoders": [500, 500, 2000, 10], "decoders": [2000, 500, 500, 20]}),
        ("apadc", {"encoders": [1024, 1024, 1024, 16], "decoders": [1024, 1024, 1024, 20]}),
        ("divide", {"student": [1024, 1024, 1024, 128], "predictors": [512, 128]}),
        ("dvimc", {"encoders": [500, 500, 2000, 20], "decoders": [2000, 500, 500, 20]}),
        ("vital", {"encoders": [1024, 1024, 1024, 256], "decoders": [1024, 1024, 1024, 20]}),
    ],
)
def test_the_defaults_build_the_published_layers(name, layers):
    with torch.device("meta"):
        model = resolve(Model, name).build(Shape("clustering", (20, 59), 15))
    for part, widths in layers.items():
        found = getattr(model, part)[0]
        assert [x.out_features for x in found if isinstance(x, nn.Linear)] == widths


def test_cpspan_copies_the_code_of_the_closest_row_or_takes_the_mean():
    data = rows_having("110", "011", "100", "010")
    _, _, outputs = opened(fit("cpspan", data), data)
    z, filled, has = outputs["view_embeddings"], outputs["embedding"].view(120, 3, 8), data.present
    for i, v in np.argwhere(~has)[:20]:
        closeness = {
            j: torch.cosine_similarity(z[i, shared], z[j, shared]).mean()
            for j in np.flatnonzero(has[:, v])
            if (shared := has[i] & has[j]).any()
        }
        expected = z[max(closeness, key=closeness.get), v] if closeness else z[has[:, v], v].mean(0)
        assert_close(filled[i, v], expected)
    assert_close(filled[has], z[has])


def test_cpspan_can_align_the_matched_centres_of_its_paper():
    data = toy_data("clustering", views=(6, 9))
    trial = fit("cpspan", data, losses={"cpspan_prototypes": {"form": "centres"}})
    model, batch, outputs = opened(trial, data)
    loss, z = model.losses["cpspan_prototypes"], outputs["view_embeddings"]
    members = loss.members.bool()
    np.testing.assert_array_equal(members.sum(2), data.present)
    first, second = (
        torch.stack([z[members[:, v, k], v].mean(0) for k in range(4)]) for v in (0, 1)
    )
    best = min((first - second[list(order)]).square().sum() for order in permutations(range(4)))
    assert_close(loss(outputs, batch), best, rtol=1e-4, atol=0)


def test_vital_copies_the_code_of_the_closest_mean_in_the_absent_view():
    model, batch, outputs = opened(fit("vital"))
    mu, filled, has = outputs["view_embeddings"], outputs["embedding"].view(120, 3, 8), DATA.present
    for i, v in np.argwhere(~has)[:20]:
        donors = np.flatnonzero(has[:, v])
        closeness = (normalize(mu[i, has[i]]) @ normalize(mu[donors, v]).T).mean(0)
        assert_close(filled[i, v], filled[donors[closeness.argmax()], v])
    mean, log_variance = model.encoders[0](batch.views[0]).chunk(2, 1)
    assert_close(filled[has[:, 0], 0], normalize(mean) + normalize(log_variance.exp().sqrt()))


def test_divide_predicts_absent_codes_and_then_every_code():
    data = rows_having("110", "111")
    model, batch, outputs = opened(fit("divide", data), data)
    g, t = model.predictors, [model.teacher[v](batch.views[v])[::2] for v in (0, 1)]
    t.append((g[0](t[0]) + g[1](t[1])) / 2)
    expected = normalize(torch.cat([normalize(g[v](t[v])) for v in range(3)], 1))
    assert_close(outputs["embedding"][::2], expected)


def test_divides_teacher_is_a_moving_average_of_its_student():
    def weights(decay, epochs):
        model = opened(fit("divide", decay=decay, train={"epochs": epochs}))[0]
        return model.teacher[0][0].weight, model.student[0][0].weight

    (before, _), (after, student) = weights(0.7, 1), weights(0.7, 2)
    assert not after.requires_grad and not torch.allclose(before, after)
    assert_close(after, 0.7 * before + 0.3 * student)


@pytest.mark.parametrize("name", ["divide", "vital"])
def test_rows_with_one_view_are_not_trained_on(name):
    data = rows_having("10", "11", "11")
    everyone, complete = (
        opened(fit(name, rows, transforms=[]), data)[2]["view_embeddings"]
        for rows in (data, data.take(np.flatnonzero(data.present.all(1))))
    )
    assert_close(everyone, complete)


def test_dvimc_takes_the_likeliest_component_of_a_valid_mixture():
    trial = fit("dvimc", prior_rate=50.0)
    model, _, outputs = opened(trial)
    prior = model.prior.requires_grad_(False)
    assert prior.weights.min() > 0 and prior.variances.min() > 0
    assert_close(prior.weights.sum(), torch.tensor(1.0))
    components = torch.distributions.Normal(prior.means, prior.variances.sqrt())
    joint = prior.weights.log() + components.log_prob(outputs["embedding"][:, None]).sum(2)
    np.testing.assert_allclose(trial.scores, joint.softmax(1), atol=1e-4)


def test_dvimc_without_its_bound_still_has_the_clusters_of_k_means():
    train = {"stages": [], "epochs": 15, "lr": 0.02}
    losses = ["reconstruction", "dvimc_coherence"]
    assert fit("dvimc", losses=losses, train=train).record["metrics"]["acc"] > 0.6


def test_pixels_outside_their_range_are_refused():
    losses = {"dvimc_elbo": {"likelihood": "bernoulli"}}
    fit("dvimc", losses=losses, transforms=["minmax"])
    with pytest.raises(UserError, match=r"view0.*minmax"):
        fit("dvimc", losses=losses)
