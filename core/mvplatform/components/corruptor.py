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
    """Hides or spoils data. One that touches views gets all rows; labels, the training rows."""

    kind = "corruptors"
    touches: ClassVar[Literal["views", "labels"]] = "views"

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        if cls.touches == "labels" and not cls.tasks and cls.target_kinds is None:
            return task.target_kind in CATEGORICAL
        return super().serves_task(task)

    @abstractmethod
    def apply(self, data: Dataset, rng: np.random.Generator) -> tuple[Dataset, dict[str, float]]:
        """The corrupted copy, and the rates that it really has."""
