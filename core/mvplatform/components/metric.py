"""The base class of the `metrics` kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from mvplatform.components.base import CATEGORICAL, Component, TaskName
from mvplatform.data.dataset import Labels


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a metric measures: the scores and true labels of rows that have a known label."""

    scores: np.ndarray
    """(rows, outputs): a column for each label, class, cluster or target."""
    truth: Labels
    """The true labels of the same rows. Only the entries that `truth.known` marks may count."""
    task: TaskName = ""
    """The name of the task. If it is left out, the kind of the labels stands in for it."""
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", self.task or self.truth.kind)

    def derive[T](self, function: Callable[["Outcome"], T]) -> T:
        """`function(self)`, computed once however many metrics need it."""
        if function not in self._derived:
            self._derived[function] = function(self)
        return self._derived[function]


class Metric(Component, ABC):
    """The base class of metrics, which turn scores and true labels into one number."""

    kind = "metrics"
    target_kinds: ClassVar[tuple[str, ...] | None] = CATEGORICAL
    higher_is_better: ClassVar[bool] = True
    """Whether a larger value is better. Set it to False for an error or a loss."""

    @abstractmethod
    def measure(self, outcome: Outcome) -> float:
        """Return the value of the metric for these scores and labels."""
