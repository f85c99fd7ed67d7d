"""What the five methods without a network share: their rows, their labels and their scores."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvplatform import Batch, Context, Dataset, Model, Shape
from mvplatform_multilabel.filling import Filling
from mvplatform_multilabel.limits import check_labels

SCORED_ROWS = 2048


class WeakLabels(NamedTuple):
    """Partly known labels, as (m, n) matrices in double precision."""

    positives: Tensor
    """Y: 1 for a known positive, else 0."""
    known: Tensor
    """G: 1 for a known label, else 0."""

    @classmethod
    def of(cls, batch: Batch) -> "WeakLabels":
        assert batch.labels is not None and batch.known is not None
        # A label that is never known would score 0, which is above most known ones.
        never = 1 - batch.known.amax(0)
        return cls(batch.labels.double(), (batch.known + never).double())

    @property
    def signs(self) -> Tensor:
        """S: +1, -1, or 0 where unknown."""
        return 2 * self.positives - self.known


class Classical(Model):
    """A method with a solver of its own, whose margins are positive where a label applies."""

    tasks = ("multilabel",)

    def __init__(self, settings: Any, shape: Shape) -> None:
        check_labels(self.name, shape.outputs)
        super().__init__(settings, shape)

    @abstractmethod
    def solve(self, batch: Batch, labels: WeakLabels, context: Context) -> None:
        """Learn from the training rows that have a known label."""

    @abstractmethod
    def margins(self, batch: Batch) -> Tensor:
        """(B, n), on the scale of labels that are -1 and +1."""

    def check_size(self, rows: int) -> None:
        """Refuse more training rows than it can take."""

    def fit(self, train: Dataset, context: Context) -> None:
        assert train.labels
        labelled = np.flatnonzero(train.labels.labelled)
        self.check_size(len(labelled))
        batch = Batch.of(train, self.device)
        for part in self.parts():
            if isinstance(part, Filling):
                part.fit(batch)
        batch = batch if len(labelled) == len(batch) else batch.take(labelled)
        self.solve(batch, WeakLabels.of(batch), context)

    def predict(self, data: Dataset) -> np.ndarray:
        pieces = np.split(np.arange(len(data)), range(SCORED_ROWS, len(data), SCORED_ROWS))
        margins = [self.margins(Batch.of(data.take(rows), self.device)) for rows in pieces]
        return (2 * torch.cat(margins)).sigmoid().cpu().numpy()
