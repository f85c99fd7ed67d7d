"""The base class of the `corruptors` kind."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

import numpy as np

from mvplatform.components.base import Component
from mvplatform.data.dataset import Dataset


class Corruptor(Component, ABC):
    """Hides or spoils data. One that touches views gets all rows; labels, the training rows."""

    kind = "corruptors"
    touches: ClassVar[Literal["views", "labels"]] = "views"

    @abstractmethod
    def apply(self, data: Dataset, rng: np.random.Generator) -> tuple[Dataset, dict[str, float]]:
        """The corrupted copy, and the rates that it really has."""
