"""A guard against clusters that come from a head which nothing trained."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform.components.batch import Batch
from mvplatform.data.dataset import Dataset
from mvplatform.errors import UserError

if TYPE_CHECKING:
    from mvplatform.training.gradient import GradientModel

_PROBED_ROWS = 8


def signatures(model: nn.Module) -> dict[nn.Parameter, float]:
    """A number for each parameter that changes when the parameter does."""
    return {x: float(x.detach().abs().sum()) for x in model.parameters() if x.requires_grad}


def refuse_untrained_head(
    model: GradientModel, before: dict[nn.Parameter, float], train: Dataset
) -> None:
    """The head is whatever reaches the logits, and not through an embedding."""
    untouched = {x for x, now in signatures(model).items() if before.get(x) == now}
    if not untouched:
        return
    try:
        outputs = model(Batch.of(train.take(np.arange(len(train))[:_PROBED_ROWS]), model.device))
    except RuntimeError:  # Its evaluation needs gradients to be off, so it cannot be traced.
        return
    body = [outputs[name] for name in ("embedding", "view_embeddings") if name in outputs]
    head = _reaching([outputs["logits"]], list(before)) - _reaching(body, list(before))
    if not body:  # Nothing tells the head from the encoders, so any untrained layer counts.
        head = {x for x in head & untouched if x.ndim > 1}
    if head and head <= untouched:
        raise UserError(
            f"No loss trains the logits of the model {model.name!r}, so its clusters would be "
            "random. Add a loss that needs `logits`, or cluster the embedding with the k-means "
            "head, mvplatform.nn.KMeansHead."
        )


def _reaching(outputs: Sequence[Tensor], parameters: list[nn.Parameter]) -> set[nn.Parameter]:
    if not (sums := [x.sum() for x in outputs if x.requires_grad]):
        return set()
    found = torch.autograd.grad(sums, parameters, retain_graph=True, allow_unused=True)
    return {x for x, gradient in zip(parameters, found, strict=True) if gradient is not None}
