"""Checks of the graph builders, fusers and losses that a model holds."""

from dataclasses import replace
from typing import Any
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import torch

from mvplatform import Batch, Shape
from mvplatform.testing.subject import Subject, require


def gives_a_random_walk(subject: Subject) -> None:
    """With duplicate rows, and with fewer rows than neighbours."""
    builder = subject.spec.build()
    for rows in (1, 3, 40):
        points = torch.randn(rows, 5, generator=torch.Generator().manual_seed(0))
        points[: rows // 3] = points[0].clone()
        graph = builder.build(points)
        require(graph.links.min() >= 0, "a link has a negative weight")
        walk = graph.propagate(torch.eye(rows, dtype=torch.float64)).numpy()
        require(np.allclose(walk.sum(1), 1), "a row of the walk does not sum to 1")
        require(np.allclose(graph.stationary @ walk, graph.stationary), "pi P is not pi")
        for count in (0, 2):
            links = builder.link(points, torch.ones(count, 5))
            require(
                links.shape == (count, rows), f"{count} queries gave links of shape {links.shape}"
            )


def ignores_absent_views(subject: Subject) -> None:
    fuser = subject.spec.build(Shape(subject.rules.name, (5, 5, 5), 4, 8, subject.rules)).eval()
    embeddings = torch.randn(4, 3, 8, generator=torch.Generator().manual_seed(0))
    weights = torch.tensor([[1.0, 1, 1], [2, 0, 1], [0, 0, 1], [0, 0, 0]])
    fused = fuser(embeddings, weights)
    require(fused.shape == (4, 8), f"it turned (4, 3, 8) into {tuple(fused.shape)}")
    require(fused.isfinite().all(), "a row with no view is not finite")
    changed = fuser(embeddings + 5 * (weights == 0)[..., None], weights)
    require(torch.allclose(fused[:3], changed[:3], atol=1e-5), "a view of weight 0 had an effect")


def depends_on_the_model(subject: Subject) -> None:
    """A loss that gives no parameter a gradient trains nothing."""
    require(any(_gradients(subject)), "it is constant: no gradient comes from it")


def _gradients(subject: Subject) -> list[bool]:
    found, forward = [], subject.component.forward

    def watched(self: Any, outputs: Any, batch: Batch) -> Any:
        value = forward(self, outputs, batch)
        if value.requires_grad:
            given = [
                x for item in outputs.values() for x in (item if isinstance(item, list) else [item])
            ]
            inputs = [
                x for x in [*given, *self.parameters()] if torch.is_tensor(x) and x.requires_grad
            ]
            gradients = inputs and torch.autograd.grad(
                value, inputs, retain_graph=True, allow_unused=True
            )
            found.append(any(x is not None and bool(x.any()) for x in gradients))
        return value

    with patch.object(subject.component, "forward", watched):
        subject.trial(subject.data())
    return found


def leaves_unknown_labels_alone(subject: Subject) -> None:
    """A loss that reads labels must tell an unknown one from a negative one."""
    judged = {"logits", "view_logits"} & set(subject.component.needed(subject.spec.settings))
    if subject.rules.target_kind != "multilabel" or not judged:
        raise SkipTest("it does not judge the logits of multi-label data")
    verdicts, forward = [], subject.component.forward

    def watched(self: Any, outputs: Any, batch: Any) -> Any:
        def gradient(name: str, **changes: Any) -> torch.Tensor:
            logits = outputs[name].detach().requires_grad_()
            with torch.random.fork_rng([]):
                value = forward(self, outputs | {name: logits}, replace(batch, **changes))
            found = (
                value.requires_grad
                and torch.autograd.grad(value, logits, retain_graph=True, allow_unused=True)[0]
            )
            found = found if torch.is_tensor(found) else torch.zeros_like(logits)
            return found.movedim(-1, 1)[unknown]

        unknown, ones = batch.known == 0, torch.ones_like(batch.known)
        for name in judged:
            given, negative = gradient(name), gradient(name, known=ones)
            positive = gradient(name, known=ones, labels=batch.labels + unknown)
            pushed_down = (given > 0).sum() > 0.9 * given.count_nonzero()
            as_negative = pushed_down and torch.allclose(given, negative)
            verdicts.append(bool(as_negative and not torch.allclose(negative, positive)))
        return forward(self, outputs, batch)

    with patch.object(subject.component, "forward", watched):
        subject.trial(subject.data(), corruptors=[{"use": "missing_labels", "rate": 0.5}])
    require(
        not any(verdicts),
        "it pushes unknown labels down as if they were negative; use `batch.known`",
    )
