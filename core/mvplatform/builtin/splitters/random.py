"""Random divisions. They keep the shares of the classes, and never divide a group."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform import Dataset, Division, Splitter, Task, resolve
from mvplatform.data import assign_folds, split_rows

MAX_CROSS_VALIDATED_ROWS = 2000


class Holdout(Splitter):
    """Splits the labelled rows once, at random. Rows with no label are used only for training."""

    name = "holdout"

    class Settings(Splitter.Settings):
        train: float = Field(
            0.7, gt=0, lt=1, description="The share of the labelled rows that is used for training."
        )
        validation: float = Field(
            0.15,
            ge=0,
            lt=1,
            description="The share of the labelled rows that is used for validation. The rest are "
            "test rows.",
        )

    @classmethod
    def conflicts(cls, settings: Any) -> Iterable[str]:
        if settings.train + settings.validation > 1 - 1e-9:
            yield f"train {settings.train} and validation {settings.validation} leave no test rows."

    def divide(self, data: Dataset, seed: int, rng: np.random.Generator) -> list[Division]:
        return [Division(*split_rows(data, self.settings.train, self.settings.validation, rng))]


class KFold(Splitter):
    """Cross-validation: each labelled row is tested once, by a fit on the other folds."""

    name = "kfold"

    class Settings(Splitter.Settings):
        k: int = Field(5, ge=2, description="The number of folds.")
        validation: float = Field(
            0.15,
            ge=0,
            lt=1,
            description="The share of each fold's training rows that is held out for validation.",
        )

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        return task.supervised

    def divide(self, data: Dataset, seed: int, rng: np.random.Generator) -> list[Division]:
        assert data.labels
        fold, divisions = assign_folds(data, self.settings.k, rng), []
        bare = Dataset(data.ids, (), data.labels, data.groups)  # No need to copy the features.
        for number in range(self.settings.k):
            rest = np.flatnonzero(fold != number)
            train, validation, _ = split_rows(bare.take(rest), 1 - self.settings.validation, 1, rng)
            test = np.flatnonzero((fold == number) & data.labels.labelled)
            divisions.append(Division(rest[train], rest[validation], test))
        return divisions


class Auto(Splitter):
    """Uses `kfold` for up to 2,000 labelled rows, and `holdout` for more or if a share is set."""

    name = "auto"

    class Settings(Splitter.Settings):
        train: float | None = Field(
            None,
            gt=0,
            lt=1,
            description="The share of the labelled rows that is used for training. Setting it "
            "chooses `holdout`.",
        )
        validation: float | None = Field(
            None,
            ge=0,
            lt=1,
            description="The share of the labelled rows that is used for validation. Setting it "
            "chooses `holdout`.",
        )

    @classmethod
    def stands_for(cls, settings: Any, data: Dataset) -> dict[str, Any]:
        given = settings.model_dump(exclude_none=True)
        rows = np.flatnonzero(data.labels.labelled) if data.labels else np.arange(0)
        if given.keys() & {"train", "validation"} or not 0 < len(rows) <= MAX_CROSS_VALIDATED_ROWS:
            return {"use": "holdout", **given}
        groups = len(rows) if data.groups is None else len(np.unique(data.groups[rows]))
        return {"use": "kfold", "k": max(2, min(5, groups)), **given}

    def divide(self, data: Dataset, seed: int, rng: np.random.Generator) -> list[Division]:
        chosen = resolve(Splitter, self.stands_for(self.settings, data)).build()
        return list(chosen.divide(data, seed, rng))
