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
    """Row numbers. Validation and test rows have labels, and no row is in two of the three."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class Splitter(Component, ABC):
    """Divides the rows once or, for cross-validation, several times with distinct test rows."""

    kind = "splitters"

    class Settings(Component.Settings):
        validation_labels: Literal["clean", "corrupted"] = Field(
            "clean", description="Whether label corruptors also touch the validation rows."
        )

    @abstractmethod
    def divide(self, data: Dataset, seed: int, rng: np.random.Generator) -> Sequence[Division]:
        """The divisions of one seed. Rows of one of `data.groups` must stay together."""

    @classmethod
    def stands_for(cls, settings: Any, data: Dataset) -> dict[str, Any] | None:
        """Another splitter to use on this data, as a recipe writes it."""
        return None

    def prepare(self, data: Dataset, schema: Schema, source: Source) -> None:
        """Once for each data set. The schema also has the views that were not selected."""

    @property
    def fingerprint(self) -> str | None:
        """A hash of the masks, if it brings masks of its own."""
        return None

    def corruptors(self, listed: dict[str, Corruptor], seed: int) -> dict[str, Corruptor]:
        """The corruptors to apply, in which its own masks may stand in for the recipe's."""
        return listed

    def fixed_keys(self) -> Iterable[str]:
        """The keys of a recipe that its masks leave with no effect, so that no grid varies them."""
        return ()
