"""A recipe joined to its data, checked as far as it can be before any training."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from mvplatform.components.base import Spec, by_name
from mvplatform.components.metric import Metric, Outcome
from mvplatform.components.model import Context
from mvplatform.data.cells import refuse_infinite
from mvplatform.data.dataset import Dataset, Labels
from mvplatform.data.folds import Fold, read_folds
from mvplatform.data.matching import Schema
from mvplatform.data.selection import select_views, view_numbers
from mvplatform.errors import UserError
from mvplatform.experiment.protocol import Rows, check_folds, divide, fingerprint, held_by
from mvplatform.experiment.recipe import Recipe
from mvplatform.registry import resolve
from mvplatform.tasks import TASKS, Task, task_for
from mvplatform.training.features import check_transforms
from mvplatform.training.pipeline import Pipeline, check_served

MAX_HELD_BYTES = 1 << 30


@dataclass(frozen=True)
class Inputs:
    """The selected views of the data, and its folds if it has a fold file."""

    data: Dataset
    folds: list[Fold]
    schema: Schema
    """Of the data as it was read, with the views that were not selected."""
    selected: list[int]

    @classmethod
    def load(cls, recipe: Recipe) -> Inputs:
        source = recipe.views.build()
        data = source.load()
        folds = read_folds(source.locate(recipe.folds), data) if recipe.folds else []
        schema, selected = Schema.of(data), view_numbers(data, recipe.select_views)
        if recipe.select_views:
            data = select_views(data, selected)
            folds = [replace(fold, present=fold.present[:, selected]) for fold in folds]
        # What a fold file hides is never read, whatever it holds.
        for view in () if folds else data.views:
            refuse_infinite(view, data.ids)
        return cls(data, folds, schema, selected)

    @cached_property
    def folds_fingerprint(self) -> str | None:
        return fingerprint(self.folds) if self.folds else None

    @property
    def fixed_corruptors(self) -> list[str]:
        """Those whose masks or labels the fold file holds."""
        return [kind.name for kind in held_by(self.folds[0])] if self.folds else []

    @staticmethod
    def key(recipe: Recipe) -> str:
        """Equal for recipes that load the same inputs."""
        return json.dumps([recipe.views.dump(), recipe.folds, recipe.select_views])


class Plan:
    """Gives each seed's rows, fits the model on them and scores predictions."""

    def __init__(self, recipe: Recipe, inputs: Inputs | None = None) -> None:
        self.inputs = inputs or Inputs.load(recipe)
        self.data, labels = self.inputs.data, self.inputs.data.labels
        served = recipe.model.component.tasks
        self.task: Task = TASKS[recipe.task] if recipe.task else task_for(labels, served)
        self.task.check(labels)
        for spec in (recipe.model, *recipe.corruptors, *recipe.metrics):
            check_served(spec, self.task.name, len(self.data.views))
        check_transforms(recipe.model, self.data, cells=not self.inputs.folds)
        self.outputs = self._count_outputs(recipe)
        """The number of labels, classes or clusters."""
        clusters = None if self.task.supervised else self.outputs
        self.recipe = recipe.model_copy(update={"task": self.task.name, "clusters": clusters})
        specs: list[Spec[Metric]] = [resolve(Metric, name) for name in self.task.metrics]
        named = {spec.use: spec for spec in specs} | by_name(recipe.metrics)
        self.metrics = {name: spec.build() for name, spec in named.items()}
        if self.inputs.folds:
            check_folds(recipe, self.data, self.inputs.folds)

    def _count_outputs(self, recipe: Recipe) -> int:
        labels = self.data.labels
        if self.task.supervised:
            assert labels
            return len(labels.names)
        classes = len(labels.names) if labels and labels.kind == "classes" else None
        clusters = recipe.clusters or classes
        if clusters is None:
            raise UserError("The data has no classes to count, so say --set clusters=NUMBER.")
        if clusters > len(self.data):
            raise UserError(f"{clusters} clusters cannot be made of {len(self.data)} rows.")
        return clusters

    def rows(self, seed: int) -> Rows:
        fold = self.inputs.folds[seed] if self.inputs.folds else None
        return divide(self.recipe, self.data, seed, self.task.supervised, fold)

    def fit(self, train: Dataset, seed: int, device: torch.device, **context: Any) -> Pipeline:
        """Fit the recipe's model. `context` holds further fields of `Context`."""
        if self.task.supervised:
            context["score"] = self._selection_score
        else:
            train = train.without_labels()
        full = Context(seed, device, **context)
        return Pipeline.fit(self.recipe.model, self.task.name, self.outputs, train, full)

    def _selection_score(self, scores: np.ndarray, truth: Labels) -> float:
        return self.metrics[self.task.metrics[0]].measure(Outcome(scores, truth, self.task.name))

    def measure(self, scores: np.ndarray, truth: Labels | None) -> Mapping[str, float]:
        """Every metric on the labelled rows; none where the labels cannot judge this task."""
        if (
            not len(scores)
            or not truth
            or truth.kind != self.task.label_kind
            or not truth.labelled.any()
        ):
            return {}
        rows = np.flatnonzero(truth.labelled)
        outcome = Outcome(scores[rows], truth.take(rows), self.task.name)
        return {name: float(metric.measure(outcome)) for name, metric in self.metrics.items()}


class Planner:
    """Makes plans, and loads each data set once while memory allows."""

    def __init__(self) -> None:
        self._held: dict[str, Inputs] = {}

    def __call__(self, recipe: Recipe) -> Plan:
        key = Inputs.key(recipe)
        if key not in self._held:
            while sum(inputs.data.bytes for inputs in self._held.values()) > MAX_HELD_BYTES:
                self._held.popitem()
            self._held[key] = Inputs.load(recipe)
        return Plan(recipe, self._held[key])
