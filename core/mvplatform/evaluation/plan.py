"""A recipe joined to its data, checked as far as it can be before any training."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pydantic
import torch

from mvplatform.components.base import Spec, by_name, resolve, specs_in
from mvplatform.components.metric import Metric
from mvplatform.components.model import Context, Model
from mvplatform.components.splitter import Splitter
from mvplatform.components.task import Task, check_served, served_tasks
from mvplatform.data.cells import refuse_infinite
from mvplatform.data.copies import with_copies_grouped
from mvplatform.data.dataset import Dataset, Labels
from mvplatform.data.messages import about
from mvplatform.data.schema import Schema
from mvplatform.data.selection import select_views, view_numbers
from mvplatform.errors import UserError, choices
from mvplatform.evaluation.protocol import Protocol, Rows
from mvplatform.recipe.recipe import Recipe
from mvplatform.training.features import check_transforms
from mvplatform.training.pipeline import Pipeline

MAX_HELD_BYTES = 1 << 30


@dataclass(frozen=True)
class Inputs:
    """What the plans on one data set share."""

    data: Dataset
    """Its selected views, with the copies of each row in one group."""
    schema: Schema
    """Of the data as it was read, with the views that were not selected."""
    selected: list[int]
    splitters: dict[str, Splitter] = field(default_factory=dict)

    @classmethod
    def load(cls, recipe: Recipe) -> Inputs:
        data = recipe.views.build().load()
        schema, selected = Schema.of(data), view_numbers(data, recipe.select_views)
        data = select_views(data, selected) if recipe.select_views else data
        return cls(with_copies_grouped(data), schema, selected)

    def splitter(self, recipe: Recipe) -> Splitter:
        spec = recipe.splitter
        if (key := repr(spec)) not in self.splitters:
            splitter = spec.build()
            splitter.prepare(self.data, self.schema, recipe.views.build())
            # What a splitter's own masks hide is never read, whatever it holds.
            for view in () if splitter.fingerprint else self.data.views:
                refuse_infinite(view, self.data.ids)
            self.splitters[key] = splitter
        return self.splitters[key]

    @staticmethod
    def key(recipe: Recipe) -> str:
        """Equal for recipes that load the same inputs."""
        return json.dumps([recipe.views.dump(), recipe.select_views])


class Plan:
    """Gives each seed's rows, fits the model on them and scores predictions."""

    def __init__(
        self, recipe: Recipe, inputs: Inputs | None = None, varied: Iterable[str] = ()
    ) -> None:
        """`varied` are the keys that a grid sets."""
        self.inputs = inputs or Inputs.load(recipe)
        data, registry = self.inputs.data, recipe.model.registry.scoped(home=None, task=None)
        self.task_spec = resolve(Task, recipe.task or _suited_task(recipe, data.labels), registry)
        self.task: Task = self.task_spec.build()
        labels = self.task.targets(data.labels)
        self.data = data if labels is data.labels else replace(data, labels=labels)
        is_open = recipe.clusters == "auto" and not self.task.supervised
        count = None if recipe.clusters == "auto" else recipe.clusters
        self.names = () if is_open else self.task.output_names(self.data, count)
        """The labels, classes, clusters or targets that scores are of; none if the model counts."""
        self.outputs = len(self.names)
        self.recipe = recipe = self._completed(recipe)
        for spec in (recipe.splitter, recipe.model, *recipe.corruptors, *recipe.metrics):
            check_served(spec, self.task, len(data.views))
        self.metric_specs = self._metric_specs()
        self.metrics = {name: spec.build() for name, spec in self.metric_specs.items()}
        self.choosing = self._choosing_metrics()
        """The names of the metrics by which the model chooses."""
        self.splitter = self.inputs.splitter(recipe)
        check_transforms(recipe.model, data, cells=not self.splitter.fingerprint)
        for seed in recipe.seeds:
            self.splitter.corruptors(self._corruptors, seed)
        fixed = tuple(f"{key}." for key in self.splitter.fixed_keys())
        for key in (key for key in varied if f"{key}.".startswith(fixed)):
            raise UserError(f"the fold file fixes {key}, so it cannot vary.")

    def _completed(self, recipe: Recipe) -> Recipe:
        """With what only the data could settle."""
        split, model = recipe.split, recipe.model
        if other := split.component.stands_for(
            split.settings,
            self.data if self.task.supervised and not recipe.folds else self.data.without_labels(),
        ):
            split = resolve(Splitter, other, split.registry)
        try:
            if other := model.component.stands_for(model.settings, self.task):
                model = resolve(Model, other, self.task_spec.registry.scoped(task=self.task))
            elif not recipe.task:
                model = model.for_task(self.task)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, ('model', *first['loc'])))}: {first['msg']}"
            raise UserError(f"In the task {self.task.name}, {model.use!r}: {cause}") from None
        if not self.outputs and not model.component.counts_outputs:
            raise UserError(
                f"The model {model.use!r} cannot choose the number of clusters, so say "
                "--set clusters=NUMBER."
            )
        clusters = None if self.task.supervised else self.outputs or "auto"
        settled = {"task": self.task_spec.use, "clusters": clusters, "split": split, "model": model}
        return recipe.model_copy(update=settled)

    def _metric_specs(self) -> dict[str, Spec[Metric]]:
        own = [resolve(Metric, name, self.task_spec.registry) for name in self.task.metrics]
        specs = by_name(own)
        for name, spec in by_name(self.recipe.metrics).items():
            is_another = name in specs and specs[name].component is not spec.component
            specs[spec.use if is_another else name] = spec
        return specs

    def _choosing_metrics(self) -> list[str]:
        models: Any = (x for x in self.recipe.model.walk() if issubclass(x.component, Model))
        asked = [name for x in models if (name := x.component.chooses_by(x.settings))]
        for name in (name for name in asked if name not in self.metrics):
            raise UserError(
                f"train.monitor is {name!r}, which is not among this run's metrics. Add it to "
                f"`metrics`, or choose another. {choices(name, self.metrics)}"
            )
        return [next(iter(self.metrics)), *asked] if self.task.supervised else []

    @cached_property
    def _corruptors(self) -> dict[str, Any]:
        return {name: spec.build() for name, spec in by_name(self.recipe.corruptors).items()}

    def specs(self) -> list[Spec[Any]]:
        """Every component that the recipe uses."""
        return [self.task_spec, *specs_in(self.recipe)]

    def plugins(self) -> dict[str, str]:
        """For each `kind/name` that the recipe uses, the plugin that provides it."""
        return {f"{x.component.kind}/{x.use}": x.plugin for x in self.specs()}

    def warnings(self) -> list[str]:
        """What a user should know before the run."""
        return [
            f"{x.component.name!r} is taken from the plugin {x.plugin}. For the other one, write "
            f"{x.shadows[0]}:{x.component.name}."
            for x in self.specs()
            if x.shadows
        ]

    def protocol(self, seed: int) -> Protocol:
        """Iterate over it for the rows of each fit of this seed."""
        return Protocol(self.data, self.splitter, self._corruptors, seed, self.task.supervised)

    def rows(self, seed: int) -> Rows:
        """The rows of this seed or, in a cross-validation, of its first fold."""
        return next(iter(self.protocol(seed)))

    def fit(self, train: Dataset, seed: int, device: torch.device, **context: Any) -> Pipeline:
        """Fit the recipe's model. `context` holds further fields of `Context`."""
        if self.task.supervised:
            context |= {"score": self._gain(self.choosing[0]), "metric": self._gain}
        else:
            train = train.without_labels()
        full = Context(seed, device, **context)
        return Pipeline.fit(self.recipe.model, self.task, self.outputs, train, full)

    def _gain(self, name: str) -> Callable[[np.ndarray, Labels], float]:
        metric, task = self.metrics[name], self.task
        sign = 1 if metric.higher_is_better else -1
        return lambda scores, truth: sign * metric.measure(task.outcome(scores, truth))

    def measure(self, scores: np.ndarray, truth: Labels | None) -> Mapping[str, float]:
        """Every metric on the labelled rows; none where there are no labels or no scores."""
        return self.task.measure(self.metrics, scores, truth)


def _suited_task(recipe: Recipe, labels: Labels | None) -> str:
    model = recipe.model
    served = served_tasks(model.component, model.registry)
    if not served:
        raise UserError(f"The model {model.use!r} serves no installed task.")
    learning = {name: task for name, task in served.items() if task.supervised}
    # Labels that the model cannot learn are a mistake, unless the recipe asks for clusters.
    if learning and labels and labels.kind != "classes" and not recipe.clusters:
        served = learning
    for name, task in served.items():
        if task.suits(labels):
            return name
    name, task = next(iter(served.items()))
    with about(f"The model {model.use!r} serves {' and '.join(served)}"):
        task.targets(labels)  # It raises, and says what it needs.
    return name


class Planner:
    """Makes plans, and loads each data set once while memory allows."""

    def __init__(self) -> None:
        self._held: dict[str, Inputs] = {}

    def __call__(self, recipe: Recipe, varied: Iterable[str] = ()) -> Plan:
        key = Inputs.key(recipe)
        if key not in self._held:
            while sum(inputs.data.bytes for inputs in self._held.values()) > MAX_HELD_BYTES:
                self._held.popitem()
            self._held[key] = Inputs.load(recipe)
        return Plan(recipe, self._held[key], varied)
