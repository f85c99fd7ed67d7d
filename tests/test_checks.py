"""Each contract check fails on a component that is broken on purpose."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mvplatform import Division, Model
from mvplatform.builtin.corruptors import MissingViews
from mvplatform.builtin.datasets.sources import Yeast
from mvplatform.builtin.fusers import MaskedMean
from mvplatform.builtin.graphs import KnnGraph
from mvplatform.builtin.losses import MaskedBce
from mvplatform.builtin.metrics.ranking import AveragePrecision
from mvplatform.builtin.models.network import Network
from mvplatform.builtin.readers import Npz
from mvplatform.builtin.splitters.random import Holdout
from mvplatform.builtin.tasks.regression import Regression
from mvplatform.builtin.transforms.scaling import Standardize
from mvplatform.testing import check_component, checks_for, direct, fitting, toy_data

SHORT = {"width": 16, "train": {"epochs": 40, "lr": 0.02}}


def broken(base, **members):
    return type("Broken", (base,), {"name": "broken", "__doc__": "Broken on purpose.", **members})


def scoring(change):
    """A network whose predictions go through `change(model, scores)`."""
    return broken(Network, predict=lambda self, data: change(self, Network.predict(self, data)))


def refusing(condition):
    def fit(self, train, context):
        assert not condition(train, context)
        return Network.fit(self, train, context)

    return broken(Network, fit=fit)


def first_views_only(self, embeddings, weights):
    return MaskedMean.forward(self, embeddings[:, :2], weights[:, :2])


def unknown_is_negative(self, outputs, batch):
    return MaskedBce.forward(self, outputs, replace(batch, known=torch.ones_like(batch.known)))


def trains_on_validation(self, train, context):
    return Network.fit(self, context.validation, context)


def keeps_state_unsaved(self, train, context):
    self.shift = 0.5
    return Network.fit(self, train, context)


def spare_parameter(self, settings, shape):
    MaskedMean.__init__(self, settings, shape)
    self.spare = torch.nn.Parameter(torch.zeros(1))


def fitted_rows_reversed(self, train, context):
    return Network.fit(self, train, context)[::-1].copy()


def changes_its_input(self, data, rng):
    data.views[0].values[:] = 0
    return MissingViews.apply(self, data, rng)


def host_tensor(self, embeddings, weights):
    return MaskedMean.forward(self, embeddings, weights) * torch.ones(embeddings.shape[2])


def ignores_groups(self, data, seed, rng):
    return [Division(*np.array_split(np.flatnonzero(data.labels.labelled), 3))]


def reads_noise(self, path, expected=None):
    return toy_data(seed=np.random.default_rng().integers(2**32))


class RidgeOnAll(Model):
    """A closed-form model that also fits the validation rows."""

    name = "ridge_on_all"

    def fit(self, train, context):
        parts = [train, context.validation]
        x, y = (
            np.vstack([p.views[0].values for p in parts]),
            np.vstack([p.labels.values for p in parts]),
        )
        self.map = np.linalg.solve(x.T @ x + 10 * np.eye(x.shape[1]), x.T @ (y - y.mean(0)))

    def predict(self, data):
        return data.views[0].values @ self.map


BROKEN = {
    "reads_consistent_data": broken(Npz, read=reads_noise),
    "refuses_a_damaged_file": broken(Npz, read=lambda self, path: np.load(path)),
    "owns_its_scores": broken(Regression, link=lambda self, logits: logits.exp()),
    "keeps_held_out_rows_apart": broken(Holdout, divide=ignores_groups),
    "depends_on_the_model": broken(
        MaskedBce, forward=lambda self, outputs, _: 0 * outputs["logits"].sum() + 1
    ),
    "leaves_unknown_labels_alone": broken(MaskedBce, forward=unknown_is_negative),
    "documents_itself": broken(MaskedMean, __doc__=None),
    "loads_consistent_data": broken(
        Yeast, load=lambda self: replace(Yeast(None).load(), ids=np.zeros(2417))
    ),
    "corrupts_a_copy_by_its_seed": broken(MissingViews, apply=changes_its_input),
    "transforms_rows_independently": broken(
        Standardize,
        apply=lambda self, view, _: replace(view, values=view.values - view.values.sum(0)),
    ),
    "gives_a_random_walk": broken(
        KnnGraph, link=lambda self, *points: -KnnGraph.link(self, *points)
    ),
    "ignores_absent_views": broken(
        MaskedMean, forward=lambda self, embeddings, _: embeddings.mean(1)
    ),
    "prefers_the_truth": broken(AveragePrecision, higher_is_better=False),
    "learns_a_clear_signal": scoring(lambda _, scores: 1 - scores),
    "repeats_with_its_seed": scoring(lambda _, scores: scores * np.random.default_rng().random()),
    "does_not_fit_held_out_rows": broken(Network, fit=trains_on_validation),
    "ignores_unknown_labels": broken(
        Network,
        loss_terms=lambda self, batch, _: {
            "cross_entropy": unknown_is_negative(self, self(batch), batch)
        },
    ),
    "takes_one_to_seven_views": refusing(lambda train, _: len(train.views) != 2),
    "uses_its_last_view": broken(MaskedMean, forward=first_views_only),
    "needs_no_complete_sample": refusing(lambda train, _: not train.present.all(1).any()),
    "takes_degenerate_data": refusing(lambda train, _: train.views[0].values.std(0).min() == 0),
    "trains_every_parameter": broken(MaskedMean, __init__=spare_parameter),
    "survives_save_and_load": broken(
        scoring(lambda self, scores: scores + getattr(self, "shift", 0)), fit=keeps_state_unsaved
    ),
    "scores_rows_independently": scoring(lambda _, scores: scores / scores.max(0)),
    "runs_transductively": broken(Network, fit=fitted_rows_reversed),
    "refits_without_validation": refusing(lambda _, context: context.validation is None),
    "stays_on_its_device": broken(MaskedMean, forward=host_tensor),
    "agrees_across_devices": broken(MaskedMean, forward=host_tensor),
}


def test_every_check_has_a_broken_component():
    functions = [
        direct.documents_itself,
        *fitting.CHECKS,
        *(f for kind in direct.CHECKS.values() for f in kind),
    ]
    assert {function.__name__ for function in functions} == set(BROKEN)


@pytest.mark.parametrize("name", BROKEN)
def test_the_check_fails(name):
    if name == "agrees_across_devices" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    kind = BROKEN[name].kind
    host = {"path": "data.npz"} if kind == "readers" else None
    checks = checks_for(BROKEN[name], SHORT if kind == "models" else None, host)
    with pytest.raises(RuntimeError if "device" in name else AssertionError):
        next(check for check in checks if check.name == name)()


@pytest.mark.parametrize("task", ["multilabel", "classification"])
def test_a_closed_form_model_that_fits_validation_labels_fails(task):
    checks = {str(check): check for check in checks_for(RidgeOnAll)}
    with pytest.raises(AssertionError, match="above chance"):
        checks[f"ridge_on_all-{task}-does_not_fit_held_out_rows"]()


def test_failures_are_reported_by_name():
    assert list(check_component(BROKEN["prefers_the_truth"])) == [
        "broken-multilabel-prefers_the_truth"
    ]


def named_check(component, name):
    return next(check for check in checks_for(component) if check.name == name)


def each_view_takes_unknown_as_negative(self, outputs, batch):
    errors = outputs["view_logits"].sigmoid() - batch.labels[:, None]
    return (errors.square() * batch.present[..., None]).mean()


def ranks_unknown_below_positives(self, outputs, batch):
    gaps = outputs["logits"][:, None] - outputs["logits"][..., None]
    return (gaps.sigmoid() * batch.labels[..., None] * (1 - batch.labels[:, None])).mean()


@pytest.mark.parametrize(
    "members",
    [
        {"forward": each_view_takes_unknown_as_negative, "needs": ("view_logits",)},
        {"forward": ranks_unknown_below_positives},
        {"forward": unknown_is_negative, "first_epoch": 6},
    ],
)
def test_other_ways_to_take_unknown_labels_as_negative_fail(members):
    with pytest.raises(AssertionError, match="as if they were negative"):
        named_check(broken(MaskedBce, **members), "leaves_unknown_labels_alone")()


def test_a_loss_that_starts_late_is_not_called_constant():
    named_check(broken(MaskedBce, first_epoch=6), "depends_on_the_model")()
