"""The typed recipe."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, PositiveInt

from mvplatform.components.base import Settings, Spec, TaskName, default, resolve
from mvplatform.components.corruptor import Corruptor
from mvplatform.components.merge import merge, spelt_out
from mvplatform.components.metric import Metric
from mvplatform.components.model import Model
from mvplatform.components.source import Source
from mvplatform.components.splitter import Splitter
from mvplatform.components.task import Task, check_served, find_task
from mvplatform.errors import UserError
from mvplatform.recipe.document import USUAL_SPLITTER, Document
from mvplatform.recipe.sources import with_data
from mvplatform.recipe.validation import validated
from mvplatform.registry import Registry, installed

FOLD_SPLITTER = "fold_file"
"""The splitter for which the key `folds` is short."""


class Recipe(Settings):
    """One experiment, with every default filled in."""

    task: TaskName | None = Field(
        None,
        description="The task, such as `multilabel` or `clustering`. By default it is the one "
        "that suits both the labels and the model.",
    )
    views: Spec[Source] = Field(
        description="The data to use: a named data set, or `file` with a `path`."
    )
    select_views: Annotated[list[str | int], Field(min_length=1)] | None = Field(
        None, description="The views to use, by name or by number from 0."
    )
    folds: str | None = Field(
        None, description="A file of fixed splits and masks. Seed k uses its fold k."
    )
    split: Spec[Splitter] = default(
        {"use": USUAL_SPLITTER},
        "How the rows are divided into training, validation and test rows, unless a fold file "
        "does so.",
    )
    corruptors: list[Spec[Corruptor]] = default(
        [], "The views and labels to hide or spoil before training."
    )
    model: Spec[Model] = Field(description="The model to fit, with its settings.")
    clusters: PositiveInt | Literal["auto"] | None = Field(
        None,
        description="The number of clusters, or `auto` to let the model choose it. By default it "
        "is the number of classes, or `auto` if the data has none.",
    )
    transductive: bool = Field(
        False,
        description="Whether the model sees the features, but not the labels, of the validation "
        "and test rows while it is fitted.",
    )
    metrics: list[Spec[Metric]] = default([], "Metrics to report besides the task's own.")
    refit: bool = Field(
        False, description="Whether a single run also fits on all rows, and saves that as `model/`."
    )
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field(
        [0], min_length=1, description="The random seeds. The experiment is repeated once for each."
    )
    latex: dict[str, str] = Field(
        {}, description="The LaTeX that tables print for a method, a data set or a metric, by name."
    )

    @classmethod
    def of(cls, document: Document, registry: Registry | None = None) -> Recipe:
        """Validate a document, and report all of its errors at once."""
        values = dict(document.values)
        if "transforms" in values:
            transforms, model = values.pop("transforms"), spelt_out(values.get("model"))
            if isinstance(model, dict):
                values["model"] = merge(model, {"transforms": transforms})
        registry = registry or installed()
        if isinstance(values.get("task"), str):
            with suppress(UserError):  # It is reported below, among the other errors.
                registry = registry.scoped(task=find_task(values["task"], registry))
        return validated(cls, values, document, registry)

    @pydantic.field_validator("task", mode="wrap")
    @classmethod
    def _is_installed(cls, name: Any, validate: Any, info: pydantic.ValidationInfo) -> str | None:
        return validate(name) and resolve(Task, name, info.context).use

    @pydantic.field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise UserError(f"{seeds} repeats a seed.")
        return seeds

    @pydantic.field_validator("split", "corruptors", "model", "metrics")
    @classmethod
    def _serves_the_task(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        if task := info.context and info.context.task:
            for spec in value if isinstance(value, list) else [value]:
                check_served(spec, task)
        return value

    @property
    def splitter(self) -> Spec[Splitter]:
        """`split`, or the fold file with those of its settings that a fold file has too."""
        if not self.folds:
            return self.split
        registry = self.split.registry.scoped(home=None)
        keys = registry.find("splitters", FOLD_SPLITTER).Settings.model_fields
        given = {
            key: value for key, value in self.split.settings if key in keys and value is not None
        }
        return resolve(Splitter, given | {"use": FOLD_SPLITTER, "path": self.folds}, registry)

    def dump(self) -> dict[str, Any]:
        """As a recipe file spells it."""
        values: dict[str, Any] = {}
        for key, value in self.model_dump(mode="json").items():
            if key == "model":
                values["transforms"] = value.pop("transforms")
            values[key] = value
        if values["split"]["use"] == USUAL_SPLITTER:
            del values["split"]["use"]
        return {key: value for key, value in values.items() if key != "latex" or value}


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
