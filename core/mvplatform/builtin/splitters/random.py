"""Random divisions. They keep the shares of the classes, and never divide a group."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform import Dataset, Division, Splitter, Task, resolve
from mvplatform.data import assign_folds, split_rows

MAX_CROSS_VALIDATED_ROWS = 2000


class Holdout(Splitter):
    """One division, by shares of the labelled rows. Rows with no label only train."""

    name = "holdout"

    class Settings(Splitter.Settings):
        train: float = Field(0.7, gt=0, lt=1, description="The share of labelled rows that train.")
        validation: float = Field(0.15, ge=0, lt=1, description="The share that chooses settings.")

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
            0.15, ge=0, lt=1, description="The share of each training part that chooses settings."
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
    """`kfold` up to 2,000 labelled rows, and `holdout` above that or where a share is given."""

    name = "auto"

    class Settings(Splitter.Settings):
        train: float | None = Field(None, gt=0, lt=1, description="As for `holdout`.")
        validation: float | None = Field(None, ge=0, lt=1, description="As for `holdout`.")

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
