"""What every family of regressions gets and gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvplatform import Context, Dataset, Part
from mvplatform_kernel.kernel import Kernel
from mvplatform_kernel.targets import Targets


@dataclass(frozen=True)
class Problem:
    """The labelled rows in a random order, so that the first ones are a fair sample."""

    data: Dataset
    targets: Targets
    judged: int
    """The number of leading rows whose held-out scores weigh the families."""
    kernels: Sequence[Kernel]
    """Of each view. Its landmarks are the view's leading rows."""
    spare: Dataset
    """The rows without labels."""
    settings: Any
    context: Context

    @cached_property
    def sample(self) -> tuple[Dataset, Targets]:
        """The judged rows."""
        return leading(self.data, self.judged), self.targets.take(np.arange(self.judged))


class Family(Part, ABC):
    """Scores are (rows, labels) deviations from the labels' means."""

    def __init__(self, views: int) -> None:
        super().__init__()

    @abstractmethod
    def fit(self, problem: Problem) -> Tensor | None:
        """Fit, and give held-out scores of the judged rows; None if it has nothing to work on."""

    @abstractmethod
    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        """The scores of new rows."""


def leading(data: Dataset, rows: int) -> Dataset:
    return data if rows >= len(data) else data.take(np.arange(rows))


def folds_of(targets: Targets, count: int) -> Tensor:
    """(folds, rows): 1 where a row is held out. A group is held out whole."""
    held_out = targets.units % count == np.arange(min(count, targets.independent))[:, None]
    return torch.tensor(held_out).to(targets.values)
