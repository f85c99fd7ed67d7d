"""The base class of models that the training loop fits."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform.components.base import Spec, by_name, default, specs_in
from mvplatform.components.batch import Batch
from mvplatform.components.loss import Loss
from mvplatform.components.model import Context, Model
from mvplatform.components.part import Outputs, Part, Shape
from mvplatform.data.dataset import Dataset
from mvplatform.training.loop import Loop, Training

EVALUATION_ROWS = 4096
GRAPH_EVALUATION_ROWS = 65_536
"""Each piece costs a graph model a pass over all its fitted rows, so it takes larger ones."""


class GradientModel(Model):
    """A model that only defines `forward`, and declares the outputs that it `provides`.

    In evaluation mode `forward` must give `logits`. Pass `replace(shape, width=h)` to this
    constructor, so that the losses know the width of the embeddings.
    """

    class Settings(Model.Settings):
        losses: list[Spec[Loss]] = default(["cross_entropy"], "The terms of the objective.")
        train: Training = default({}, "The optimiser and its schedule.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.losses: dict[str, Loss] = {
            name: spec.build(shape) for name, spec in by_name(settings.losses).items()
        }
        self.objective = nn.ModuleList(self.losses.values())
        self.needed = {name for loss in self.losses.values() for name in loss.needed(loss.settings)}
        """The outputs that its losses read. Any other that is costly can be skipped."""

    @abstractmethod
    def forward(self, batch: Batch) -> Outputs: ...

    def trains_on(self, observed: np.ndarray) -> np.ndarray:
        """Which rows it trains on, given the (rows, views) presence mask."""
        return np.ones(len(observed), dtype=bool)

    @classmethod
    def conflicts(cls, settings: Any) -> Iterable[str]:
        specs = list(specs_in(settings))
        available = set(cls.provided(settings))
        for spec in specs:
            if issubclass(spec.component, Part) and not issubclass(spec.component, Loss):
                available.update(spec.component.provided(spec.settings))
        if not settings.losses:
            yield f"The model {cls.name!r} needs at least one loss."
        for loss in settings.losses:
            for name in sorted(set(loss.component.needed(loss.settings)) - available):
                yield (
                    f"The loss {loss.use!r} needs the output {name!r}, which neither the model "
                    f"{cls.name!r} nor an earlier loss provides (they provide "
                    f"{', '.join(sorted(available))})."
                )
            available.update(loss.component.provided(loss.settings))
        if settings.train.batch_size != "full":
            for spec in specs:
                if getattr(spec.component, "full_batch", spec.component.kind == "graph_builders"):
                    yield f"{spec.use!r} sees all rows at once: set train.batch_size to full."

    def loss_terms(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        """The unweighted losses that have started."""
        outputs = self._with_published(self(batch))
        terms = {}
        for name, loss in self.losses.items():
            if epoch >= loss.settings.start:
                terms[name] = loss(outputs, batch)
                outputs |= loss.published
                loss.published = {}
        return terms

    @torch.no_grad()
    def evaluate(self, batch: Batch, *names: str) -> Outputs:
        """The named outputs, or all that are tensors, in evaluation mode and bounded memory."""
        self.eval()
        sees_all = self._sees_all_rows()
        size = GRAPH_EVALUATION_ROWS if sees_all else EVALUATION_ROWS
        whole = len(batch) <= size or (batch.fitted and sees_all)
        if not whole and "pieces" not in batch.memo:
            cuts = np.arange(size, len(batch), size)
            batch.memo["pieces"] = [batch.take(at) for at in np.split(np.arange(len(batch)), cuts)]
        found: dict[str, list[Tensor]] = {}
        for piece in [batch] if whole else batch.memo["pieces"]:
            for name, value in self._with_published(self(piece)).items():
                if isinstance(value, Tensor) and value.ndim and (name in names or not names):
                    found.setdefault(name, []).append(value)
        return {name: values[0] if whole else torch.cat(values) for name, values in found.items()}

    def scores(self, logits: Tensor) -> np.ndarray:
        """Logits as the task's probabilities."""
        scores = logits.sigmoid() if self.shape.task == "multilabel" else logits.softmax(1)
        return scores.cpu().numpy()

    def fit(self, train: Dataset, context: Context) -> np.ndarray | None:
        loop = Loop(self, train, context)
        loop.run()
        if context.unlabelled or self.shape.task == "clustering":
            return self.scores(self.evaluate(loop.data, "logits")["logits"])
        return None

    def predict(self, data: Dataset) -> np.ndarray:
        return self.scores(self.evaluate(Batch.of(data, self.device), "logits")["logits"])

    def embed(self, data: Dataset) -> np.ndarray | None:
        outputs = self.evaluate(Batch.of(data, self.device), "embedding")
        return outputs["embedding"].cpu().numpy() if outputs else None

    def _sees_all_rows(self) -> bool:
        return any(part.full_batch and not isinstance(part, Loss) for part in self.parts())

    def _with_published(self, outputs: Outputs) -> Outputs:
        for part in self.parts():
            if part.published:
                outputs, part.published = outputs | part.published, {}
        return outputs
