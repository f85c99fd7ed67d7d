"""The training loop that all gradient models share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mvplatform.components.base import Settings
from mvplatform.components.batch import Batch
from mvplatform.components.model import Context
from mvplatform.components.part import Outputs, Targets
from mvplatform.data.dataset import Dataset
from mvplatform.errors import RunError, UserError
from mvplatform.training.devices import release_freed_memory

if TYPE_CHECKING:
    from mvplatform.training.gradient import GradientModel

_LARGE_ROWS = 10_000


class Training(Settings):
    """The `train` settings of a gradient model."""

    epochs: PositiveInt = Field(200, description="The most epochs, warm-up included.")
    batch_size: PositiveInt | Literal["full"] = Field(
        "full", description="The most rows in a batch; an epoch's batches are of equal size."
    )
    optimizer: Literal["adamw", "sgd"] = Field("adamw", description="AdamW without decay is Adam.")
    lr: float = Field(1e-3, gt=0, description="The learning rate.")
    schedule: Literal["constant", "cosine"] = Field("constant", description="Its course.")
    momentum: float = Field(0.9, ge=0, lt=1, description="SGD's momentum, or Adam's first beta.")
    weight_decay: float = Field(0.0, ge=0, description="The decay of all parameters.")
    patience: PositiveInt | None = Field(
        20, description="Epochs without a better validation score before it stops; null never does."
    )
    validate_every: PositiveInt = Field(1, description="Epochs between validations.")


class Loop:
    """One fit of a gradient model. It is the `Fitting` that the model's parts see."""

    def __init__(self, model: GradientModel, train: Dataset, context: Context) -> None:
        self.model, self.context = model, context
        self.settings: Training = model.settings.train
        self.dataset = train.join(context.unlabelled) if context.unlabelled else train
        self.data = Batch.of(self.dataset, context.device, fitted=True)
        self.targets: Targets | None = None
        if self.data.labels is not None and self.data.known is not None:
            self.targets = Targets(self.data.labels, self.data.known)
        self._train_size = len(train)
        self._validation = context.validation and Batch.of(
            context.validation.without_labels(), context.device
        )
        self._outputs: Outputs | None = None
        self._order = context.rng("batches")

    def outputs(self) -> Outputs:
        if self._outputs is None:
            self._outputs = self.model.evaluate(self.data)
        return self._outputs

    def run(self) -> None:
        model = self.model
        self._call("prepare")
        epoch, state = self._train()
        if state:
            model.load_state_dict(state)
            self._outputs = None
        model.chosen["epoch"] = epoch + 1
        model.zero_grad()
        self._call("settle")
        self._call("finish")

    def _train(self) -> tuple[int, dict[str, Tensor] | None]:
        """The epoch to keep, and its state unless it is the last one run."""
        settings, repeat = self.settings, self.context.chosen
        epochs = repeat["epoch"] if repeat else settings.epochs
        # A schedule shorter than the warm-up keeps its last epoch.
        eligible = min(max(part.first_epoch for part in self.model.parts()), epochs - 1)
        best_score, best_epoch, best_state = -math.inf, epochs - 1, None
        optimizer, rows = self._optimizer(), self._rows()
        for epoch in range(epochs):
            self._call("begin_epoch", epoch)
            if settings.schedule == "cosine":
                share = (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
                optimizer.param_groups[0]["lr"] = settings.lr * share
            point = self._epoch(epoch, optimizer, rows)
            due = (epoch + 1) % settings.validate_every == 0 or epoch == epochs - 1
            if self._validation and due:
                score = point["validation"] = self._validate(self._validation)
                if epoch >= eligible and score > best_score:
                    best_score, best_epoch = score, epoch
                    best_state = _copied(self.model.state_dict(), best_state or {})
            self.context.log(epoch + 1, point)
            if settings.patience and epoch - best_epoch >= settings.patience:
                break
        return best_epoch, best_state

    def _epoch(
        self, epoch: int, optimizer: torch.optim.Optimizer, rows: np.ndarray
    ) -> dict[str, float]:
        self.model.train()
        self._outputs, history = None, []
        for batch in self._batches(rows):
            terms = self.model.loss_terms(batch, epoch)
            total = sum(self.model.losses[name].settings.weight * terms[name] for name in terms)
            optimizer.zero_grad()
            if isinstance(total, Tensor) and total.requires_grad:
                total.backward()
                optimizer.step()
            if terms:
                history.append(torch.stack([term.detach() for term in terms.values()]))
        # A part may have asked for outputs between steps, and those are stale too.
        self._outputs = None
        if not history:
            return {}
        # The epoch's only wait for the device.
        steps = torch.stack(history).cpu().numpy()
        if not np.isfinite(steps).all():
            step, term = np.argwhere(~np.isfinite(steps))[0]
            raise RunError(
                f"The loss {list(terms)[term]!r} became {steps[step, term]} in epoch {epoch + 1}. "
                f"Lower model.train.lr (now {self.settings.lr}), or scale the features."
            )
        return dict(zip((f"loss.{name}" for name in terms), steps.mean(0).tolist(), strict=True))

    def _rows(self) -> np.ndarray:
        rows = np.flatnonzero(self.model.trains_on(self.data.observed))
        if not len(rows):
            raise UserError(f"The model {self.model.name!r} has no row that it can train on.")
        return rows

    def _batches(self, rows: np.ndarray) -> Iterator[Batch]:
        size = self.settings.batch_size
        if size == "full" or size >= len(rows):
            yield self.data if len(rows) == len(self.data) else self.data.take(rows)
        else:
            pieces = np.array_split(self._order.permutation(rows), math.ceil(len(rows) / size))
            yield from map(self.data.take, pieces)

    def _validate(self, batch: Batch) -> float:
        validation, score = self.context.validation, self.context.score
        assert validation and validation.labels and score
        if self.context.unlabelled:
            logits = self.outputs()["logits"][self._train_size :][: len(batch)]
        else:
            self._call("settle")
            logits = self.model.evaluate(batch, "logits")["logits"]
        return score(self.model.scores(logits), validation.labels)

    def _optimizer(self) -> torch.optim.Optimizer:
        settings, parameters = self.settings, self.model.parameters()
        lr, decay, momentum = settings.lr, settings.weight_decay, settings.momentum
        if settings.optimizer == "sgd":
            return torch.optim.SGD(parameters, lr, momentum, weight_decay=decay, fused=True)
        return torch.optim.AdamW(parameters, lr, (momentum, 0.999), weight_decay=decay, fused=True)

    def _call(self, stage: str, *arguments: int) -> None:
        if len(self.data) >= _LARGE_ROWS and self.context.device.type == "cpu":
            release_freed_memory()
        with torch.no_grad():
            for part in list(self.model.parts()):
                getattr(part, stage)(*arguments, self)


def _copied(state: dict[str, Tensor], into: dict[str, Tensor]) -> dict[str, Tensor]:
    """Into the same memory where it fits, as fresh copies at every epoch fragment the heap."""
    return {
        name: into[name].copy_(x) if name in into and into[name].shape == x.shape else x.clone()
        for name, x in state.items()
    }
