"""Checks that a model learns what it should, from the rows that it may use."""

from dataclasses import replace
from typing import Any
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import torch

from mvplatform import Batch, plan_for
from mvplatform.testing.fitting.scores import gain, require_signal
from mvplatform.testing.subject import Subject, require


def learns_a_clear_signal(subject: Subject) -> None:
    require_signal(subject, subject.usual, "on clearly separated data")


def does_not_fit_held_out_rows(subject: Subject) -> None:
    """The platform withholds hidden values and test rows. Validation rows may only select."""
    if not subject.rules.supervised:
        raise SkipTest("its task holds no row out")
    # Features of pure noise can give the validation rows' labels only if those were fitted.
    # With more features than rows, even a linear model fits whatever it is given.
    noise = subject.data(rows=200, views=[300, 300], missing=0, informative=[])
    record = subject.trial(noise, quick=False, split={"train": 0.4, "validation": 0.45}).record
    if record["validation"]:
        name, lead = gain(subject, record["validation"], record["prior"])
        tested = gain(subject, record["metrics"], record["prior"])[1]
        require(
            min(lead, lead - tested) < 0.25,
            f"on noise, its validation {name} is {lead:.2f} above chance",
        )
    if not subject.is_gradient:
        return
    data, last_epoch = subject.data(), {"train": {"validate_every": 10**6}}
    plan = plan_for(subject.recipe(), data=data, plugins=subject.plugins)
    held_out = ~np.isin(data.ids, plan.rows(0).train.ids)
    views = [replace(v, values=v.values + 9 * held_out[v.rows, None]) for v in data.views]
    first, second = (
        subject.trial(rows, model=last_epoch).model.predict(data)
        for rows in (data, replace(data, views=tuple(views)))
    )
    require(np.array_equal(first, second), "the features of held-out rows changed an inductive fit")


def ignores_unknown_labels(subject: Subject) -> None:
    """An unknown label is not a negative one: hiding most labels must not pull the scores down."""
    if subject.rules.target_kind != "multilabel":
        raise SkipTest("only multi-label data has single unknown entries")
    hide = [{"use": "missing_labels", "rate": 0.7}]
    scores = subject.trial(subject.data(rows=200), quick=False, corruptors=hide).scores
    ratio = scores.mean() / subject.usual.scores.mean()
    require(ratio > 0.6, f"with 70% of labels unknown, the mean score fell to {ratio:.0%}")


def uses_its_last_view(subject: Subject) -> None:
    """Only the last of seven views has a signal; in clustering, which needs agreement, two have."""
    informative = [6] if subject.rules.supervised else [5, 6]
    data = subject.data(
        views=[2, 2, 2, 2, 2, 12, 12], missing=0.05, informative=informative, rows=200
    )
    require_signal(
        subject, subject.trial(data, quick=False), "with a signal in its last view alone"
    )


def trains_every_parameter(subject: Subject) -> None:
    if not subject.is_gradient:
        raise SkipTest("it is not fitted by gradients")
    model: Any = subject.usual.model.pipeline.model
    reached: set[str] = set()
    original = type(model).loss_terms

    def watched(self: Any, batch: Batch, epoch: int) -> Any:
        terms = original(self, batch, epoch)
        total = sum(terms.values())
        if isinstance(total, torch.Tensor) and total.requires_grad:
            named = {name: p for name, p in self.named_parameters() if p.requires_grad}
            found = torch.autograd.grad(
                total, list(named.values()), retain_graph=True, allow_unused=True
            )
            reached.update(
                name for name, gradient in zip(named, found, strict=True) if gradient is not None
            )
        return terms

    with patch.object(type(model), "loss_terms", watched):
        subject.trial(subject.data(), quick=subject.component.kind != "models")
    idle = {name for name, p in model.named_parameters() if p.requires_grad} - reached
    require(not idle, f"no gradient reaches {sorted(idle)[:5]}")


def runs_transductively(subject: Subject) -> None:
    if not subject.rules.supervised:
        raise SkipTest("its task is always transductive")
    require_signal(
        subject, subject.trial(subject.data(), quick=False, transductive=True), "transductively"
    )
