"""The base class of the `models` kind, and what a model may see while it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from mvplatform.components.base import CATEGORICAL, Component, Spec, default
from mvplatform.components.part import Part, Shape
from mvplatform.components.task import Task
from mvplatform.components.transform import Transform
from mvplatform.data.dataset import Dataset, Labels, ViewKind
from mvplatform.data.streams import stream


@dataclass(frozen=True)
class Context:
    """What a model gets besides its training rows. It never holds the test labels."""

    seed: int
    """The seed of this fit."""
    device: torch.device
    """The device that the model is on. Create new tensors there."""
    validation: Dataset | None = None
    """Rows for choosing settings, never for fitting. None in clustering, or if there are none."""
    unlabelled: Dataset | None = None
    """Only in a transductive run: the features of the validation rows, then of the test rows."""
    score: Callable[[np.ndarray, Labels], float] | None = None
    """A function of scores and labels that gives the task's first metric. Higher is better."""
    chosen: Mapping[str, Any] | None = None
    """In a refit, which has no validation rows, the `chosen` values of the fit to repeat."""
    log: Callable[[int, Mapping[str, float]], None] = lambda step, values: None
    """Call `log(step, {name: value})` to add to the run's curves and advance its progress bar."""
    metric: Callable[[str], Callable[[np.ndarray, Labels], float]] | None = None
    """Gives a function like `score` for another metric, by its name."""

    def rng(self, name: str) -> np.random.Generator:
        """Return a seeded NumPy generator for the named purpose. Torch is seeded already."""
        return stream(self.seed, f"model.{name}")


class Model(Component, Part, ABC):
    """The base class of all models. Subclass it directly for a method with its own solver.

    A model receives transformed data, and is on its device before `fit` is called. Saving it stores
    its parameters, the tensors that it holds with `keep`, and `chosen`. For a neural network,
    subclass `GradientModel` instead.
    """

    kind = "models"
    target_kinds: ClassVar[tuple[str, ...] | None] = CATEGORICAL
    view_kinds: ClassVar[tuple[ViewKind, ...]] = ("numbers",)
    """The kinds of view that it can take from its transforms."""
    scores_new_rows: ClassVar[bool] = True
    """False if it can score only the rows that a run reports, not validation or new rows."""
    accepts_blanks: ClassVar[bool] = False
    """Whether it can take blank cells and text columns that its transforms leave."""
    accepts_weights: ClassVar[bool] = False
    """Whether it follows `Dataset.weights`. Otherwise weighted rows are refused."""
    accepts_empty_views: ClassVar[bool] = False
    """Whether it goes on without a view that no training row has. Otherwise that is refused."""
    counts_outputs: ClassVar[bool] = False
    """Whether it can choose the number of clusters. It is then built with `shape.outputs` 0, and
    its `fit` replaces its `shape`."""

    class Settings(Component.Settings):
        transforms: list[Spec[Transform]] = default(
            ["standardize"],
            "The feature transforms, which are fitted on the training rows. A recipe's own "
            "`transforms` replaces them.",
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings)
        self.shape = shape
        """The task and the sizes that it was built for."""
        self.chosen: dict[str, Any] = {}
        """What the fit chose from the data, as JSON values. It is printed and recorded."""
        self.register_buffer("_place", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        """The device that the model is on."""
        return self.get_buffer("_place").device

    @abstractmethod
    def fit(self, train: Dataset, context: Context) -> np.ndarray | None:
        """Learn from the training rows.

        Most models return None. A model that scores its fitted rows differently from new ones
        returns those scores, for `train` and then for `context.unlabelled`. Clustering and
        transductive runs report them.
        """

    @abstractmethod
    def predict(self, data: Dataset) -> np.ndarray:
        """Return (rows, shape.outputs) scores. A row's scores must not depend on other rows.

        The result must be deterministic. A score above 0.5 means that a label is present, and the
        highest score gives the class or cluster.
        """

    def embed(self, data: Dataset) -> np.ndarray | None:
        """Return the (rows, h) representation of these rows, or None if the model has none."""
        return None

    @classmethod
    def stands_for(cls, settings: Any, task: Task) -> dict[str, Any] | None:
        """The model that takes its place once the task is known, as a recipe writes it."""
        return None

    @classmethod
    def chooses_by(cls, settings: Any) -> str | None:
        """The metric that it asks `context.metric` for, so that the name is checked early."""
        return None

    def notes(self) -> list[str]:
        """Return lines of text to print with the result."""
        return []

    def state(self) -> dict[str, Any]:
        """Return what to save, as nested mappings and lists of tensors, arrays and JSON values."""
        return {"tensors": dict(self.state_dict()), "chosen": self.chosen}

    def restore(self, state: dict[str, Any]) -> None:
        """Load what `state` returned into a new model, which then moves to its device."""
        self.load_state_dict(state["tensors"])
        self.chosen = state["chosen"]
