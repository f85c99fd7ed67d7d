"""What the five networks share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import Batch, Fitting, GradientModel, Part, Shape, Stage
from mvplatform.nn import PerView, linked_views, mlp
from mvplatform_clustering.limits import MAX_SEARCHED_ROWS, refuse_rows

_BLOCK_CELLS = 1 << 22


class DeepClustering(GradientModel):
    """A network for each view, with the settings `hidden` and `width`."""

    tasks = ("clustering",)
    min_views = 2
    paired_only = False
    """Whether it trains only on rows that have two views or more."""

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, replace(shape, width=settings.width))
        self.wanted: set[str] = set()
        """The outputs that the losses of the current stage read."""

    def make_encoders(self, outputs: int, **layers: Any) -> PerView:
        hidden = self.settings.hidden
        return PerView(mlp([d, *hidden, outputs], **layers) for d in self.shape.views)

    def make_decoders(
        self, ending: Callable[[int], Sequence[nn.Module]] = lambda d: (), **layers: Any
    ) -> PerView:
        """The encoders' mirror images, each followed by the `ending` for its d features."""
        widths = [self.shape.width, *self.settings.hidden[::-1]]
        return PerView(mlp([*widths, d], **layers).extend(ending(d)) for d in self.shape.views)

    def trains_on(self, observed: np.ndarray) -> np.ndarray:
        return observed.sum(1) > self.paired_only

    def prepare(self, fitting: Fitting) -> None:
        linked_views(fitting.dataset, self.name)

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        losses = (self.losses[name] for name in stage.losses)
        self.wanted = {name for loss in losses for name in loss.needed(loss.settings)}


class Donors(Part):
    """Fills an absent code with that of the closest fitted row which has the view.

    Its model outputs `view_embeddings` to compare rows by, and `hold`s the fitted rows' codes.
    """

    keys: Tensor
    codes: Tensor
    present: Tensor

    def __init__(self, method: str) -> None:
        super().__init__()
        self.method = method

    def prepare(self, fitting: Fitting) -> None:
        refuse_rows(self.method, len(fitting.data), MAX_SEARCHED_ROWS)

    def hold(self, keys: Tensor, codes: Tensor, present: Tensor) -> None:
        self.keep(keys=functional.normalize(keys, dim=2), codes=codes, present=present)

    def closeness(self, keys: Tensor, present: Tensor, donors: Tensor, view: int) -> Tensor:
        """(rows, donors): the mean cosine over the views that both have, or -inf."""
        shared = present @ self.present[donors].T
        cosines = keys.flatten(1) @ self.keys[donors].flatten(1).T
        return torch.where(shared > 0, cosines / shared, -torch.inf)

    def forward(self, keys: Tensor, codes: Tensor, batch: Batch) -> Tensor:
        """(B, s, h): the codes, filled. A row that is close to no donor takes their mean."""
        if not hasattr(self, "codes"):
            return codes
        keys, codes = functional.normalize(keys, dim=2), codes.clone()
        for view, observed in enumerate(batch.observed.T):
            donors = self.present[:, view].nonzero()[:, 0]
            offered = self.codes[donors, view]
            for rows in batch.index(np.flatnonzero(~observed)).split(_BLOCK_CELLS // len(donors)):
                best, at = self.closeness(keys[rows], batch.present[rows], donors, view).max(1)
                found = best.isfinite()[:, None]
                codes[rows, view] = torch.where(found, offered[at], offered.mean(0))
        return codes


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """(n, m): between all rows of two matrices."""
    return functional.normalize(first) @ functional.normalize(second).T


def paired(embeddings: Tensor, batch: Batch) -> list[tuple[Tensor, Tensor]]:
    """For each pair of views that two rows or more share, those rows' embeddings in both."""
    views = embeddings.unbind(1)
    return [(views[v][rows], views[w][rows]) for v, w, rows in batch.pairs()]


def total(terms: Iterable[Tensor], batch: Batch) -> Tensor:
    """Their sum, which is 0 if the batch gave none."""
    return sum(terms, batch.present.new_zeros(()))


def mean(terms: Sequence[Tensor], batch: Batch) -> Tensor:
    return total(terms, batch) / max(1, len(terms))
