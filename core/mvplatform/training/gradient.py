"""The base class of models that the training loop fits."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pydantic
import torch
from torch import Tensor, nn

from mvplatform.components.base import Spec, by_name, default, specs_in
from mvplatform.components.batch import Batch
from mvplatform.components.loss import Loss
from mvplatform.components.merge import merge
from mvplatform.components.model import Context, Model
from mvplatform.components.part import Outputs, Part, Shape
from mvplatform.components.stage import Stage, Training
from mvplatform.components.task import Task
from mvplatform.data.dataset import Dataset
from mvplatform.errors import UserError, choices
from mvplatform.training.heads import refuse_untrained_head, signatures
from mvplatform.training.loop import Loop
from mvplatform.training.precision import training_precision
from mvplatform.training.stages import plan_stages

EVALUATION_ROWS = 4096
GRAPH_EVALUATION_ROWS = 65_536
"""Each piece costs a graph model a pass over all its fitted rows, so it takes larger ones."""


class GradientModel(Model):
    """The base class of neural models, which the shared training loop fits.

    A subclass defines `forward`, and lists the names of its outputs in `provides`. If a loss needs
    the width of the embeddings, pass `dataclasses.replace(shape, width=h)` to this constructor.
    """

    borrows: ClassVar[tuple[str, ...]] = ()
    """The names of the objects that the model may `borrow` from its losses and other parts."""

    class Settings(Model.Settings):
        losses: list[Spec[Loss]] = default(
            ["cross_entropy"], "The terms of the objective. By default, the task's own loss."
        )
        train: Training = default({}, "The optimiser and its schedule.")

        @pydantic.model_validator(mode="before")
        @classmethod
        def _epochs_are_the_total(cls, values: Any) -> Any:
            train = values.get("train", {}) if isinstance(values, dict) else None
            usual = cls.model_fields["train"].default
            if not isinstance(train, dict) or not isinstance(usual, dict):
                return values
            stages = merge(usual, train).get("stages")
            lengths: list[Any] = (
                [x.get("epochs") for x in stages if isinstance(x, dict)]
                if isinstance(stages, list)
                else []
            )
            if not lengths or not all(isinstance(length, int) for length in lengths):
                return values
            if train.get("epochs") not in (None, sum(lengths)):
                raise UserError(
                    f"train.epochs is {train['epochs']} and would do nothing, as the stages run "
                    f"{sum(lengths)} epochs of their own. Change train.stages.NAME.epochs, and "
                    "leave train.epochs out or set it to null."
                )
            return values | {"train": train | {"epochs": sum(lengths)}}

        @pydantic.model_validator(mode="after")
        def _changes_take_effect(self) -> Self:
            """A model's own stages are out of a user's sight, unlike those that a recipe lists."""
            declared = type(self).model_fields["train"].default
            if not self.train.overridden() or not isinstance(declared, dict):
                return self
            usual = self.train.model_validate(declared)
            for key in sorted(usual.overridden() & self.train.overridden()):
                if getattr(self.train, key) != getattr(usual, key):
                    names = " or ".join(f"train.stages.{x.name}.{key}" for x in self.train.stages)
                    raise UserError(
                        f"train.{key} would do nothing, as every stage sets its own. "
                        f"Change {names}."
                    )
            return self

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.losses: dict[str, Loss] = {
            name: spec.build(shape) for name, spec in by_name(settings.losses).items()
        }
        self.objective = nn.ModuleList(self.losses.values())
        self.needed = {
            name
            for loss in self.losses.values()
            for name in (*loss.needed(loss.settings), *loss.optional_needs)
        }
        """The outputs that its losses read. Any other that is costly can be skipped."""
        self.product_precision = "float32"
        """The precision of its matrix products in training."""

    @abstractmethod
    def forward(self, batch: Batch) -> Outputs:
        """Return the named outputs for a batch. In evaluation mode they must include `logits`."""

    def trains_on(self, observed: np.ndarray) -> np.ndarray:
        """Return a mask of the rows to train on, given the (rows, views) mask of present views."""
        return np.ones(len(observed), dtype=bool)

    @classmethod
    def task_defaults(cls, task: Task) -> dict[str, Any]:
        usual = GradientModel.Settings.model_fields["losses"].default
        inherits = cls.Settings.model_fields["losses"].default == usual
        return {"losses": [task.default_loss]} if inherits and task.default_loss else {}

    @classmethod
    def chooses_by(cls, settings: Any) -> str | None:
        return settings.train.monitor

    @classmethod
    def conflicts(cls, settings: Any) -> Iterable[str]:
        specs, losses = list(specs_in(settings)), by_name(settings.losses)
        given = set(cls.provided(settings))
        for spec in specs:
            if issubclass(spec.component, Part) and not issubclass(spec.component, Loss):
                given.update(spec.component.provided(spec.settings))
        if not losses:
            yield f"The model {cls.name!r} needs at least one loss."
        stages, problems = settings.train.listed(), []
        for stage in stages:
            for name in (name for name in stage.losses or () if name not in losses):
                yield (
                    f"The stage {stage.name!r} names the loss {name!r}, which is not among the "
                    f"model's losses: add it to model.losses. {choices(name, losses)}"
                )
            available = set(given)
            for loss in (losses[name] for name in losses if name in (stage.losses or losses)):
                for name in sorted(set(loss.component.needed(loss.settings)) - available):
                    problems.append(
                        f"The loss {loss.use!r} needs the output {name!r}, which neither the model "
                        f"{cls.name!r} nor an earlier loss provides (they provide "
                        f"{', '.join(sorted(available))})."
                    )
                available.update(loss.component.provided(loss.settings))
        yield from dict.fromkeys(problems)
        for name in losses:
            if all(stage.losses and name not in stage.losses for stage in stages):
                yield f"No stage uses the loss {name!r}. Add it to one, or remove it."
        if any(stage.batch_size != "full" for stage in stages):
            for component in (cls, *(spec.component for spec in specs)):
                if getattr(component, "full_batch", component.kind == "graph_builders") is True:
                    yield f"{component.name!r} sees all rows at once: set train.batch_size to full."

    def losses_at(self, epoch: int) -> tuple[str, ...]:
        """The names of the losses that count in this epoch, or in the last if it is later."""
        return [stage for stage in self._stages if stage.epochs.start <= epoch][-1].losses

    @cached_property
    def _stages(self) -> list[Stage]:
        return plan_stages(self)

    def borrow(self, name: str) -> Any:
        """Return what a part lends under this name, or None. An unused loss lends nothing."""
        if name not in self.borrows:
            raise KeyError(f"{self.name} does not list {name!r} in `borrows`")
        trained = {loss for stage in self._stages for loss in stage.losses}
        idle = [loss for key, loss in self.losses.items() if key not in trained]
        offers = (part.lend() for part in self.parts() if part not in idle)
        return next((offer[name] for offer in offers if name in offer), None)

    def loss_terms(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        """The unweighted losses that count in this epoch."""
        outputs = self._with_published(self(batch))
        terms = {}
        for name in self.losses_at(epoch):
            loss = self.losses[name]
            terms[name] = loss(outputs, batch)
            outputs |= loss.published
            loss.published = {}
        return terms

    @torch.no_grad()
    def evaluate(self, batch: Batch, *names: str) -> Outputs:
        """The named outputs, or all that are tensors, in evaluation mode and bounded memory."""
        sees_all = any(part.full_batch and not isinstance(part, Loss) for part in self.parts())
        size = GRAPH_EVALUATION_ROWS if sees_all else EVALUATION_ROWS
        whole = len(batch) <= size or (batch.fitted and sees_all)
        if not whole and "pieces" not in batch.memo:
            cuts = np.arange(size, len(batch), size)
            batch.memo["pieces"] = [batch.take(at) for at in np.split(np.arange(len(batch)), cuts)]
        found: dict[str, list[Tensor]] = {}
        shared = {name for part in self.parts() for name in part.global_outputs}
        with self._evaluating():
            for piece in [batch] if whole else batch.memo["pieces"]:
                for name, value in self._with_published(self(piece)).items():
                    if isinstance(value, Tensor) and (name in names or not names):
                        found.setdefault(name, []).append(value)
                        if value.shape[:1] != (len(piece),):
                            shared.add(name)
        return {k: v[0] if whole or k in shared else torch.cat(v) for k, v in found.items()}

    def scores(self, logits: Tensor) -> np.ndarray:
        """Logits as the task's scores, on the scale of the given targets."""
        scores = self.shape.rules.link(logits).cpu().numpy()
        if hasattr(self, "target_scaling"):
            shift, scale = self.get_buffer("target_scaling").cpu().numpy()
            return np.asarray(scores * scale + shift)
        return scores

    def fit(self, train: Dataset, context: Context) -> np.ndarray | None:
        task, labels = self.shape.rules, train.labels
        if labels and (scaling := task.scaling(labels)):
            self.keep(target_scaling=torch.tensor(np.stack(scaling), device=self.device))
            train = replace(
                train, labels=replace(labels, values=(labels.values - scaling[0]) / scaling[1])
            )
        read = (x.needed(x.settings) for x in self.losses.values() if x.settings.weight)
        watched = not task.supervised and not any("logits" in names for names in read)
        before = signatures(self) if watched else None
        loop = Loop(self, train, context)
        with training_precision(self.settings.train.precision, self, self.device) as used:
            self.product_precision = used
            loop.run()
        if before is not None:
            refuse_untrained_head(self, before, train)
        if context.unlabelled or not task.supervised:
            return self.scores(self.evaluate(loop.data, "logits")["logits"])
        return None

    def predict(self, data: Dataset) -> np.ndarray:
        return self.scores(self.evaluate(Batch.of(data, self.device), "logits")["logits"])

    def embed(self, data: Dataset) -> np.ndarray | None:
        outputs = self.evaluate(Batch.of(data, self.device), "embedding")
        return outputs["embedding"].cpu().numpy() if outputs else None

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Evaluation mode, which may interrupt a training step and must leave no trace in it."""
        modes = [(module, module.training) for module in self.modules()]
        pending = [(part, part.published) for part in self.parts()]
        for part, _ in pending:
            part.published = {}
        self.eval()
        try:
            yield
        finally:
            for module, mode in modes:
                module.training = mode
            for part, published in pending:
                part.published = published

    def _with_published(self, outputs: Outputs) -> Outputs:
        for part in self.parts():
            if part.published:
                outputs, part.published = outputs | part.published, {}
        return outputs
