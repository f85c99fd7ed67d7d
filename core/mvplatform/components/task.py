"""The base class of the `tasks` kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mvplatform.components.base import Component, Spec, installed_as, resolve
from mvplatform.components.metric import Metric, Outcome
from mvplatform.data.dataset import Dataset, Labels
from mvplatform.errors import UserError
from mvplatform.registry import Registry, is_first_party

if TYPE_CHECKING:
    from torch import Tensor

Columns = dict[str, np.ndarray]
_WORDS = {"multilabel": "several labels a sample", "classes": "one class a sample"}


class Task(Component, ABC):
    """The base class of tasks. A task defines the targets, outputs, loss and metrics of a run."""

    kind = "tasks"
    target_kind: ClassVar[str]
    """The `Labels.kind` that the task's models are given, or `none` if they see no labels."""
    target_columns: ClassVar[tuple[str, ...]] = ()
    """If its labels are columns of fixed names, those names. Readers then take them as numbers."""
    metrics: ClassVar[tuple[str, ...]]
    """The metrics that every run reports. The first chooses epochs and settings."""
    default_loss: ClassVar[str | None] = "task_loss"
    """The loss of a gradient model whose defaults and recipe name none."""
    default_model: ClassVar[str | None] = None
    """The name of the model that the recipe `auto` fits in this task."""
    score_type: ClassVar[type] = np.float32
    """The NumPy type in which scores are kept and written."""
    priority: ClassVar[int] = 0
    """A recipe with no `task` gets the task of highest priority that suits its labels. The tasks
    of this project's plugins come before any other, so installing one changes no such recipe."""

    @property
    def supervised(self) -> bool:
        """Whether the model sees labels, and rows are held out."""
        return self.target_kind != "none"

    @classmethod
    def claims(cls, names: Sequence[str]) -> bool:
        """Whether these are its `target_columns`, in any order and letter case."""
        return sorted(map(str.casefold, names)) == sorted(map(str.casefold, cls.target_columns))

    def suits(self, labels: Labels | None) -> bool:
        """Whether it can work with these labels, as a reader gives them."""
        return labels is not None and labels.kind == self.target_kind

    def targets(self, labels: Labels | None) -> Labels | None:
        """The labels to fit and to score against. Raise `UserError` where they cannot serve."""
        if not self.suits(labels):
            found = _WORDS.get(labels.kind, labels.kind) if labels else "no labels"
            wanted = _WORDS.get(self.target_kind, self.target_kind)
            raise UserError(f"The task {self.name} needs {wanted}, and the data has {found}.")
        return labels

    def output_names(self, data: Dataset, clusters: int | None) -> tuple[str, ...]:
        """One name for each column of scores. `clusters` is the recipe's key of that name.

        A task without labels gives none if nothing says how many there are.
        """
        assert data.labels
        return data.labels.names

    def scaling(self, train: Labels) -> tuple[np.ndarray, np.ndarray] | None:
        """A shift and a scale for each target, if models should learn standardised ones."""
        return None

    def link(self, logits: Tensor) -> Tensor:
        """Turn a model's (rows, outputs) logits into scores, for example by a sigmoid."""
        return logits

    def unlink(self, scores: Tensor) -> Tensor:
        """The inverse of `link`."""
        return scores

    def first_logits(self, rates: Tensor) -> Tensor | float:
        """Return the initial bias of a head, given the smoothed mean of each training label."""
        return 0.0

    def loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        """The mean loss of the known labels, which `task_loss` and the ensemble minimise."""
        raise UserError(f"The task {self.name} has no loss of its own.")

    def baseline(self, train: Labels) -> np.ndarray:
        """(outputs,): the scores of a model that ignores the features."""
        return np.asarray(train.values.sum(0) / np.maximum(1, train.known.sum(0)))

    def outcome(self, scores: np.ndarray, truth: Labels) -> Outcome:
        """Pair scores with the true labels, for the metrics to measure."""
        return Outcome(scores, truth, self.name)

    def measure(
        self, metrics: Mapping[str, Metric], scores: np.ndarray, truth: Labels | None
    ) -> dict[str, float]:
        """Compute these metrics on the labelled rows. The result is empty if there are none."""
        if not len(scores) or not truth or not len(rows := np.flatnonzero(truth.labelled)):
            return {}
        outcome = self.outcome(scores[rows], truth.take(rows))
        return {name: float(metric.measure(outcome)) for name, metric in metrics.items()}

    def columns(self, names: Sequence[str], scores: np.ndarray) -> Columns:
        """The columns of `predictions.csv` after `id`."""
        return dict(zip(names, scores.T, strict=True))

    def scores(self, names: Sequence[str], columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """The inverse of `columns`, for metrics that are computed from a saved file."""
        return np.column_stack([columns[name] for name in names]).astype(float)

    def tables(self, outcome: Outcome) -> dict[str, Columns]:
        """More CSV files for a seed's folder, by name."""
        return {}

    def findings(self, scores: np.ndarray) -> dict[str, Any]:
        """More keys for a seed's `result.json`."""
        return {}

    def summary(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """More keys for the run's `result.json`, from the records of its seeds."""
        return {}

    def remarks(self, summary: Mapping[str, Any]) -> Iterable[str]:
        """Lines to print below the run's scores."""
        return ()

    def ideal(self, truth: Labels) -> np.ndarray:
        """The scores of a perfect model, with which the contract checks try its metrics."""
        return truth.values.astype(float)

    @abstractmethod
    def example(self, signal: np.ndarray, rng: np.random.Generator) -> Labels:
        """Toy labels for the contract checks, which follow a (rows, n) matrix of one-hot rows."""


def find_task(task: str | Task, registry: Registry | None = None) -> Task:
    return task if isinstance(task, Task) else resolve(Task, task, registry).build()


def check_served(spec: Spec[Any], task: Task, views: int | None = None) -> None:
    """Refuse a component, or one in its slots, that does not serve this task or so few views."""
    for inner in spec.walk():
        component = inner.component
        if not component.serves_task(task):
            served = served_tasks(component, inner.registry)
            raise UserError(
                f"{inner.use!r} does not serve the task {task.name}, whose kind of target is "
                f"{task.target_kind}; it serves {' and '.join(served) or 'no installed task'}."
            )
        if views is not None and views < component.min_views:
            raise UserError(
                f"{inner.use!r} needs at least {component.min_views} views; the data has {views}."
            )


def served_tasks(component: type[Component], registry: Registry) -> dict[str, Task]:
    """This project's tasks by falling priority, and then those of other plugins."""
    found = []
    for name in registry.names("tasks"):
        # A task that cannot be built stops only the recipes that name it.
        with suppress(Exception):
            spec = resolve(Task, name, registry)
            if component.serves_task(task := spec.build()):
                found.append((not is_first_party(spec.plugin), -task.priority, spec.use, task))
    return {use: task for *_, use, task in sorted(found, key=lambda entry: entry[:2])}


def task_use(task: Task, registry: Registry) -> str:
    """The name for which `find_task` gives this task, also where another plugin has that name."""
    tasks = installed_as(Task, registry)
    return next((use for use, other in tasks.items() if other is type(task)), task.name)
