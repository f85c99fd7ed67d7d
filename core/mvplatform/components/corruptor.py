"""The base class of the `corruptors` kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from mvplatform.components.base import CATEGORICAL, Component
from mvplatform.data.dataset import Dataset

if TYPE_CHECKING:
    from mvplatform.components.task import Task


class Corruptor(Component, ABC):
    """The base class of corruptors, which hide or spoil data to simulate a harder problem."""

    kind = "corruptors"
    touches: ClassVar[Literal["views", "labels"]] = "views"
    """What it changes. With `views` it gets all rows, and with `labels` the training rows."""

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        if cls.touches == "labels" and not cls.tasks and cls.target_kinds is None:
            return task.target_kind in CATEGORICAL
        return super().serves_task(task)

    @abstractmethod
    def apply(self, data: Dataset, rng: np.random.Generator) -> tuple[Dataset, dict[str, float]]:
        """Return a corrupted copy of the data, and the rates of corruption that were reached."""
