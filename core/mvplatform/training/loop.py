"""The training loop that all gradient models share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from mvplatform.components.batch import Batch
from mvplatform.components.model import Context
from mvplatform.components.part import PRODUCT_TYPE, Outputs, Part, Targets
from mvplatform.components.stage import Stage, Training
from mvplatform.data.dataset import Dataset
from mvplatform.errors import RunError, UserError
from mvplatform.training.memory import reusing_freed_memory
from mvplatform.training.stages import Optimizer, plan_stages

if TYPE_CHECKING:
    from mvplatform.training.gradient import GradientModel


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
        if any(stage.batch_size != "full" for stage in self.settings.listed()):
            for part in (part for part in model.parts() if part.full_batch):
                name = getattr(part, "name", type(part).__name__)
                raise UserError(f"{name!r} sees all rows at once: set train.batch_size to full.")

    @property
    def product_type(self) -> torch.dtype:
        return PRODUCT_TYPE.get()

    def outputs(self) -> Outputs:
        if self._outputs is None:
            self._outputs = self.model.evaluate(self.data)
        return self._outputs

    def run(self) -> None:
        self._call("prepare")
        self.stages = plan_stages(self.model)  # A part may settle its `first_epoch` in `prepare`.
        with reusing_freed_memory():
            epoch, state = self._train()
        if state:
            self.model.load_state_dict(state)
            self._outputs = None
        self.model.chosen["epoch"] = epoch + 1
        self.model.eval()
        self._call("settle")
        self._call("finish")

    def _train(self) -> tuple[int, dict[str, Tensor] | None]:
        """The epoch to keep, and its state unless it is the last one run."""
        settings, repeat = self.settings, self.context.chosen
        epochs = repeat["epoch"] if repeat else self.stages[-1].epochs.stop
        # Only the last stage has the whole objective. A shorter schedule keeps its last epoch.
        ready = max(self.stages[-1].epochs.start, *(x.first_epoch for x in self.model.parts()))
        best_score, best_epoch, best_state = -math.inf, epochs - 1, None
        for epoch, point in self._epochs(epochs):
            stalled = False
            due = (epoch + 1) % settings.validate_every == 0 or epoch == epochs - 1
            if self._validation and due:
                score = point["validation"] = self._validate(self._validation)
                if epoch >= min(ready, epochs - 1) and score > best_score:
                    best_score, best_epoch = score, epoch
                    best_state = _copied(self.model.state_dict(), best_state or {})
                stalled = epoch - best_epoch >= (settings.patience or math.inf)
            self.context.log(epoch + 1, point)
            if stalled:
                break
        return best_epoch, best_state

    def _epochs(self, count: int) -> Iterator[tuple[int, dict[str, float]]]:
        """Train epoch by epoch, and give the mean losses of each."""
        rows = np.flatnonzero(self.model.trains_on(self.data.observed))
        if not len(rows):
            raise UserError(f"The model {self.model.name!r} has no row that it can train on.")
        for stage in (stage for stage in self.stages if stage.epochs.start < count):
            self._call("begin_stage", stage)
            if not stage.continues:
                optimizer, begin = Optimizer(self.model, stage.settings), stage.epochs.start
            for epoch in range(stage.epochs.start, min(count, stage.epochs.stop)):
                self._call("begin_epoch", epoch)
                with optimizer.epoch(epoch - begin):
                    point = self._epoch(epoch, stage, optimizer, rows)
                yield epoch, point

    def _epoch(
        self, epoch: int, stage: Stage, optimizer: Optimizer, rows: np.ndarray
    ) -> dict[str, float]:
        weights = {name: self._weight(name, epoch) for name in stage.losses}
        stepping = [x for x in self.model.parts() if type(x).after_step is not Part.after_step]
        self._outputs, history = None, []
        for batch in self._batches(rows, stage.settings.batch_size) if weights else ():
            terms = self.model.loss_terms(batch, epoch)
            total = sum(weights[name] * term for name, term in terms.items() if weights[name])
            if isinstance(total, Tensor) and total.requires_grad:
                optimizer.step(total)
                with torch.no_grad():
                    for part in stepping:
                        part.after_step(self)
            history.append(torch.stack([term.detach() for term in terms.values()]))
        # A part may have asked for outputs between steps, and those are stale too.
        self._outputs = None
        if not history:
            return {}
        # The epoch's only wait for the device.
        steps = torch.stack(history).cpu().numpy()
        if not np.isfinite(steps).all():
            step, term = np.argwhere(~np.isfinite(steps))[0]
            own = [x.name for x in self.settings.stages if "lr" in x.model_fields_set]
            key = f"stages.{stage.settings.name}.lr" if stage.settings.name in own else "lr"
            raise RunError(
                f"The loss {list(terms)[term]!r} became {steps[step, term]} in epoch {epoch + 1}. "
                f"Lower model.train.{key} (now {stage.settings.lr}), or scale the features."
            )
        return dict(zip((f"loss.{name}" for name in terms), steps.mean(0).tolist(), strict=True))

    def _weight(self, name: str, epoch: int) -> float:
        settings = self.model.losses[name].settings
        begin = next(stage.epochs.start for stage in self.stages if name in stage.losses)
        return float(settings.weight * min(1, (epoch - begin + 1) / max(1, settings.ramp_up)))

    def _batches(self, rows: np.ndarray, size: Any) -> Iterator[Batch]:
        if size == "full" or size >= len(rows):
            yield self.data if len(rows) == len(self.data) else self.data.take(rows)
        else:
            pieces = np.array_split(self._order.permutation(rows), math.ceil(len(rows) / size))
            yield from map(self.data.take, pieces)

    def _validate(self, batch: Batch) -> float:
        context, monitor = self.context, self.settings.monitor
        score = context.metric(monitor) if monitor and context.metric else context.score
        assert context.validation and context.validation.labels and score
        if context.unlabelled:
            logits = self.outputs()["logits"][self._train_size :][: len(batch)]
        else:
            self._call("settle")
            logits = self.model.evaluate(batch, "logits")["logits"]
        return score(self.model.scores(logits), context.validation.labels)

    def _call(self, method: str, *arguments: Any) -> None:
        with torch.no_grad():
            for part in list(self.model.parts()):
                getattr(part, method)(*arguments, self)


def _copied(state: dict[str, Tensor], into: dict[str, Tensor]) -> dict[str, Tensor]:
    """Into the same memory where it fits, as fresh copies at every epoch fragment the heap."""
    return {
        name: into[name].copy_(x) if name in into and into[name].shape == x.shape else x.clone()
        for name, x in state.items()
    }
