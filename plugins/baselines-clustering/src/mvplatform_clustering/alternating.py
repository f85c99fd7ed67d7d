"""The frame of the methods that alternate closed-form updates and then run k-means."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Context, Dataset, Model, Spec, Transform, default
from mvplatform.nn import kmeans, linked_views
from mvplatform_clustering.algebra import TINY
from mvplatform_clustering.limits import refuse_rows


class Views:
    """Each view's observed rows in float64. One narrower than K is padded with zero columns."""

    def __init__(self, data: Dataset, clusters: int, device: torch.device) -> None:
        batch = Batch.of(data, device)
        self.x = [
            functional.pad(x.double(), (0, max(0, clusters - x.shape[1]))) for x in batch.views
        ]
        self.rows, self.present = batch.positions, batch.present.double()
        self.counts = self.present.sum(1, keepdim=True).clamp_min(1)
        """(m, 1): c, the number of views that each row has."""

    def __len__(self) -> int:
        return len(self.present)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each view's features, and the positions of its rows."""
        return zip(self.x, self.rows, strict=True)

    def total(self, per_view: Sequence[Tensor]) -> Tensor:
        """(m, h): each row's sum over its views of these (observed, h) tensors."""
        total = self.present.new_zeros(len(self), per_view[0].shape[1])
        for rows, values in zip(self.rows, per_view, strict=True):
            total[rows] += values
        return total

    def project(self, bases: Iterable[Tensor]) -> list[Tensor]:
        """X_v P_v for each view."""
        return [x @ basis for x, basis in zip(self.x, bases, strict=True)]

    def errors(self, bases: Sequence[Tensor], codes: Tensor) -> Tensor:
        """(s,): sum_i W_iv |x_i^v - P_v g_i|^2, for the (m, K) codes g."""
        pairs = zip(self, bases, strict=True)
        return torch.stack([(x - codes[rows] @ p.T).square().sum() for (x, rows), p in pairs])


class Alternating(Model):
    """A subclass `solve`s for its rows' embedding and `place`s new rows. k-means does the rest."""

    tasks = ("clustering",)
    max_rows: int | None = None
    centres: Tensor
    spread: Tensor

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            ["normalize"], "The authors scale each row of each view to length 1."
        )
        sweeps: PositiveInt = Field(51, description="The most sweeps over all unknowns.")
        tolerance: float = Field(
            1e-3, ge=0, description="Stop when the objective changes by less than this share."
        )

    @abstractmethod
    def solve(self, views: Views, context: Context) -> Tensor:
        """Keep what `place` needs, and give the (m, K) embedding of the fitted rows."""

    @abstractmethod
    def place(self, views: Views) -> Tensor:
        """(rows, K): the embedding of new rows."""

    def fit(self, train: Dataset, context: Context) -> np.ndarray:
        refuse_rows(self.name, len(train), self.max_rows or len(train))
        linked_views(train, self.name)
        embedding = self.solve(self._views(train), context)
        self.keep(centres=kmeans(embedding, self.shape.outputs, context.rng("kmeans")))
        self.keep(spread=torch.cdist(embedding, self.centres).amin(1).square().mean())
        return self._scores(embedding)

    def predict(self, data: Dataset) -> np.ndarray:
        return self._scores(self.place(self._views(data)))

    def embed(self, data: Dataset) -> np.ndarray:
        return self.place(self._views(data)).float().cpu().numpy()

    def converged(self, objectives: list[float], context: Context) -> bool:
        """Record the latest sweep, and say whether it is the last."""
        context.log(len(objectives), {"objective": objectives[-1]})
        self.chosen["sweeps"] = len(objectives)
        return len(objectives) >= self.settings.sweeps or self.settled(objectives)

    def settled(self, objectives: list[float]) -> bool:
        if len(objectives) < 2:
            return False
        return abs(objectives[-1] - objectives[-2]) < self.settings.tolerance * objectives[-2]

    def keep_views(self, name: str, tensors: Sequence[Tensor]) -> None:
        """`keep` one tensor for each view."""
        self.keep(**{f"{name}_{v}": tensor for v, tensor in enumerate(tensors)})

    def kept(self, name: str) -> list[Tensor]:
        return [self.get_buffer(f"{name}_{v}") for v in range(len(self.shape.views))]

    def _views(self, data: Dataset) -> Views:
        return Views(data, self.shape.outputs, self.device)

    def _scores(self, embedding: Tensor) -> np.ndarray:
        # An embedding may be so small that unscaled distances would all round to one score.
        logits = -torch.cdist(embedding, self.centres).square() / self.spread.clamp_min(TINY)
        return self.shape.rules.link(logits).cpu().numpy()
