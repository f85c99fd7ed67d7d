"""The base class of the `splitters` kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mvplatform.components.base import Component
from mvplatform.components.corruptor import Corruptor
from mvplatform.components.source import Source
from mvplatform.data.dataset import Dataset
from mvplatform.data.schema import Schema


class Division(NamedTuple):
    """One split of the data, as three arrays of row numbers that do not overlap.

    Every validation and test row has a label.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class Splitter(Component, ABC):
    """The base class of splitters, which divide the rows into training, validation and test.

    A cross-validation gives several divisions with distinct test rows.
    """

    kind = "splitters"

    class Settings(Component.Settings):
        validation_labels: Literal["clean", "corrupted"] = Field(
            "clean",
            description="`clean` leaves the validation labels as they are. `corrupted` hides and "
            "flips them like the training labels.",
        )

    @abstractmethod
    def divide(self, data: Dataset, seed: int, rng: np.random.Generator) -> Sequence[Division]:
        """Return the divisions for one seed. Rows that share a group must stay together."""

    @classmethod
    def stands_for(cls, settings: Any, data: Dataset) -> dict[str, Any] | None:
        """Another splitter to use on this data, as a recipe writes it."""
        return None

    def prepare(self, data: Dataset, schema: Schema, source: Source) -> None:
        """Called once for each data set. The schema also has the views that were not selected."""

    @property
    def fingerprint(self) -> str | None:
        """A hash of the masks, if it brings masks of its own."""
        return None

    def corruptors(self, listed: dict[str, Corruptor], seed: int) -> dict[str, Corruptor]:
        """The corruptors to apply, in which its own masks may stand in for the recipe's."""
        return listed

    def fixed_keys(self) -> Iterable[str]:
        """Return the recipe keys that the splitter's own masks override, which no grid may vary."""
        return ()
