"""What the regressions are fitted to."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvplatform_kernel.solvers import Exact, Groups, Landmark, groups_of


class Targets(NamedTuple):
    """(labels - their means) / share where known, else 0, which is right on average."""

    values: Tensor
    known: Tensor
    share: Tensor
    """(labels,): the share of rows in which each label is known."""
    weights: Tensor
    """(rows,), with a mean of 1."""
    groups: Groups = None

    @classmethod
    def of(cls, values: Tensor, groups: Groups) -> "Targets":
        """Targets that are all known and count alike."""
        ones = torch.ones_like(values)
        return cls(values - values.mean(0), ones, ones[0], ones[:, 0], groups)

    def take(self, rows: np.ndarray) -> "Targets":
        groups = groups_of(self.groups, rows)
        return Targets(self.values[rows], self.known[rows], self.share, self.weights[rows], groups)

    @property
    def units(self) -> np.ndarray:
        """(rows,): the number of each row's group, from 0 in the order of their first rows."""
        if self.groups is None:
            return np.arange(len(self.values))
        _, first, numbers = np.unique(self.groups, return_index=True, return_inverse=True)
        return np.asarray(first.argsort().argsort()[numbers])

    @property
    def independent(self) -> int:
        """The number of independent rows."""
        return int(self.units.max()) + 1

    def labels(self, frequencies: Tensor) -> Tensor:
        """The labels themselves, and 0 where they are unknown."""
        return (self.values * self.share + frequencies).clamp(0, 1) * self.known

    def error(self, scores: Tensor) -> Tensor:
        """The weighted squared error of (..., rows, labels) scores, over the known labels."""
        squares = ((scores - self.values * self.share) * self.known).square()
        return squares.sum(-1) @ self.weights

    def completed(self, solver: Exact | Landmark, steps: int) -> Tensor:
        """Targets whose fit is each label's own ridge regression on the rows that know it.

        The iteration stops moving where ridge * share * A = known * (labels - fitted), which is
        that regression's normal equation. So one factorisation serves all labels.
        """
        values = self.values
        for _ in range(0 if self.known.all() else steps):
            fitted = solver.fitted(values)
            values = values + self.share * (self.values + fitted - values) - self.known * fitted
        return values
