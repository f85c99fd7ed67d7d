"""The life cycle that models, fusers, losses and their layers share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from mvplatform.components.base import TaskName
from mvplatform.components.batch import Batch
from mvplatform.components.stage import Stage
from mvplatform.components.task import Task, find_task

if TYPE_CHECKING:
    from mvplatform.components.model import Context
    from mvplatform.data.dataset import Dataset

PRODUCT_TYPE = ContextVar("PRODUCT_TYPE", default=torch.float32)
"""The type that `train.precision` allows for the products of the current fit's training steps."""

Outputs = dict[str, Any]
"""Named results of a forward pass, for B rows, s views, width h and n labels or clusters.

| Name | Shape |
|---|---|
| `view_embeddings` | (B, s, h), zero where the view is absent |
| `embedding` | (B, h), the fused representation |
| `logits` | (B, n) |
| `view_logits` | (B, s, n), what each view says alone |
| `reconstructions` | per view, (observed, features), beside `batch.views` |

Any other name carries its owner's prefix, as in `dmhnf.filters`.
"""


@dataclass(frozen=True)
class Shape:
    """The task and the sizes from which a model, fuser or loss is built."""

    task: TaskName
    """The name of the task."""
    views: tuple[int, ...]
    """The number of features in each view, after the transforms."""
    outputs: int
    """The number of labels, classes, clusters or targets."""
    width: int = 0
    """The width h of the view embeddings, which a model sets for the parts in its slots."""
    rules: Task = field(default=None, compare=False, repr=False)  # type: ignore[assignment]
    """The task itself, with its `link` and `loss`. By default it is looked up by name."""

    def __post_init__(self) -> None:
        if self.rules is None or self.rules.name != self.task:
            object.__setattr__(self, "rules", find_task(self.task))


class Targets(NamedTuple):
    """The labels that training aims at. They are the given ones, unless a loss cleans them."""

    values: Tensor
    """(rows, n): the probability that each label applies."""
    weights: Tensor
    """(rows, n): how much each entry counts. It is 0 where nothing is known."""

    @property
    def rates(self) -> Tensor:
        """(n,): each label's mean, strictly between 0 and 1."""
        return ((self.values * self.weights).sum(0) + 0.5) / (self.weights.sum(0) + 1)


class Fitting(Protocol):
    """The state of a fit, which the training loop passes to each method of a `Part`."""

    targets: Targets | None
    """The given labels, unless a part that knows better replaces them in `prepare`."""

    @property
    def dataset(self) -> Dataset:
        """The fitted rows: the training rows, then in a transductive run the unlabelled ones."""

    @property
    def data(self) -> Batch:
        """The same rows on the device. A training batch's `rows` index them."""

    @property
    def context(self) -> Context:
        """The fit's `Context`, with its device, seed and validation rows."""

    @property
    def product_type(self) -> torch.dtype:
        """The type that `train.precision` allows for a large product in a training step."""

    def outputs(self) -> Outputs:
        """The model's tensor outputs on `data` in evaluation mode, computed once per epoch."""


class Part(nn.Module):
    """A torch module whose methods the training loop calls at fixed points of a fit.

    Models, fusers and losses are parts, and so may be any layer inside them. Override only the
    methods that you need.
    """

    full_batch: ClassVar[bool] = False
    """Whether the part must see all fitted rows at once, as a graph does."""
    provides: ClassVar[tuple[str, ...]] = ()
    """The names of the outputs that the part returns from `forward` or publishes."""
    global_outputs: ClassVar[tuple[str, ...]] = ()
    """The provided outputs that have no row for each sample, such as cluster centres."""

    def __init__(self) -> None:
        super().__init__()
        self.published: Outputs = {}

    @classmethod
    def provided(cls, settings: Any) -> Iterable[str]:
        """Return `provides`. Override this if the outputs depend on the settings."""
        return cls.provides

    @property
    def first_epoch(self) -> int:
        """The first epoch, from 0, in which the part is fully active.

        No earlier epoch can be chosen as the best one.
        """
        return 0

    def prepare(self, fitting: Fitting) -> None:
        """Called once before training. Build graphs or estimate label noise here."""

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        """Called before the first epoch of each stage."""

    def begin_epoch(self, epoch: int, fitting: Fitting) -> None:
        """Called before each epoch. Epochs are counted from 0."""

    def after_step(self, fitting: Fitting) -> None:
        """Called after each step of the optimiser. Update a moving average here."""

    def rate_factors(self) -> dict[str, float]:
        """Return factors on the learning rate, by the name of a layer or parameter of this part."""
        return {}

    def lend(self) -> Outputs:
        """Return the objects that the model may `borrow`, such as a layer that a loss trains."""
        return {}

    def settle(self, fitting: Fitting) -> None:
        """Called before new rows are scored with changed weights. Refresh any cache here."""

    def finish(self, fitting: Fitting) -> None:
        """Called once after training, when the best epoch's weights have been restored."""

    def diagnostics(self) -> dict[str, Tensor]:
        """Return named arrays for `mvp plot` to draw, such as a weight for each view."""
        return {}

    def publish(self, name: str, value: Any) -> None:
        """Add an output to the current step, for losses to read."""
        self.published[name] = value

    def keep(self, **tensors: Tensor) -> None:
        """Hold tensors of any shape as attributes that are saved, loaded and moved with it."""
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.detach())

    def parts(self) -> Iterator[Part]:
        """Yield this part and every part inside it, outermost first."""
        return (module for module in self.modules() if isinstance(module, Part))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **named: Any) -> None:
        # Kept tensors have sizes that only the fit knew, so a fresh part takes them as they are.
        for key, tensor in state_dict.items():
            name = key.removeprefix(prefix)
            if key.startswith(prefix) and "." not in name and name not in self._parameters:
                self.register_buffer(name, tensor)
        super()._load_from_state_dict(state_dict, prefix, *args, **named)
