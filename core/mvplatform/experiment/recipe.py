"""The typed recipe."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, PositiveInt

from mvplatform.components.base import Settings, Spec, TaskName, default
from mvplatform.components.corruptor import Corruptor
from mvplatform.components.merge import merge, spelt_out
from mvplatform.components.metric import Metric
from mvplatform.components.model import Model
from mvplatform.components.source import Source
from mvplatform.errors import UserError
from mvplatform.experiment.document import Document
from mvplatform.experiment.problems import validated
from mvplatform.experiment.sources import with_data
from mvplatform.registry import Registry, installed
from mvplatform.training.pipeline import check_served


class Split(Settings):
    train: float = Field(0.7, gt=0, lt=1, description="The share of labelled rows that train.")
    validation: float = Field(0.15, ge=0, lt=1, description="The share that chooses settings.")
    validation_labels: Literal["clean", "corrupted"] = Field(
        "clean", description="Whether label corruptors also touch the validation rows."
    )

    @pydantic.model_validator(mode="after")
    def _leaves_test_rows(self) -> Split:
        if self.train + self.validation > 1 - 1e-9:
            raise UserError(
                f"train {self.train} and validation {self.validation} leave no test rows."
            )
        return self


class Recipe(Settings):
    """One experiment, with every default filled in."""

    task: TaskName | None = Field(None, description="By default, what the labels and model suit.")
    views: Spec[Source] = Field(description="The data.")
    select_views: Annotated[list[str | int], Field(min_length=1)] | None = Field(
        None, description="The views to use, by name or by number from 0."
    )
    folds: str | None = Field(None, description="A fold file; seed k uses fold k.")
    split: Split = default({}, "How the rows are divided, unless a fold file says.")
    corruptors: list[Spec[Corruptor]] = default([], "What to hide or spoil.")
    model: Spec[Model] = Field(description="The method.")
    clusters: PositiveInt | None = Field(None, description="By default, the number of classes.")
    transductive: bool = Field(False, description="Whether the model sees held-out features.")
    metrics: list[Spec[Metric]] = default([], "Metrics to report besides the task's own.")
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field(
        [0], min_length=1, description="One repeat for each."
    )

    @classmethod
    def of(cls, document: Document, registry: Registry | None = None) -> Recipe:
        """Validate a document, and report all of its errors at once."""
        values = dict(document.values)
        if "transforms" in values:
            transforms, model = values.pop("transforms"), spelt_out(values.get("model"))
            if isinstance(model, dict):
                values["model"] = merge(model, {"transforms": transforms})
        return validated(cls, values, document, registry or installed())

    @pydantic.field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise UserError(f"{seeds} repeats a seed.")
        return seeds

    @pydantic.field_validator("corruptors", "model", "metrics")
    @classmethod
    def _serves_the_task(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        if info.data.get("task"):
            for spec in value if isinstance(value, list) else [value]:
                check_served(spec, info.data["task"])
        return value

    def dump(self) -> dict[str, Any]:
        """As a recipe file spells it."""
        values: dict[str, Any] = {}
        for key, value in self.model_dump(mode="json").items():
            if key == "model":
                values["transforms"] = value.pop("transforms")
            values[key] = value
        return values


def compose(
    recipe: str | Path | Mapping[str, Any],
    *,
    data: str | os.PathLike[str] | None = None,
    folds: str | os.PathLike[str] | None = None,
    seeds: Sequence[int] | None = None,
    corruptors: bool = True,
    set: Mapping[str, Any] | Sequence[str] = (),
    registry: Registry | None = None,
) -> Document:
    """A recipe with the options of `mvp run` applied. `set` is a mapping, or `KEY=VALUE` texts."""
    document = Document.read(recipe)
    if data is not None:
        document = with_data(document, data, registry or installed())
    if folds is not None:
        document = document.set("folds", os.fspath(folds), "--folds as")
    if seeds is not None:
        document = document.set("seeds", list(seeds), "--seeds as")
    if not corruptors:
        document = document.set("corruptors", [], "--no-corruptors as")
    if not isinstance(set, Mapping):
        return document.assigned(set)
    for key, value in set.items():
        document = document.set(key, value)
    return document
