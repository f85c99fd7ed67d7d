"""A model together with its fitted transforms."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from mvplatform.components.base import Spec, TaskName
from mvplatform.components.model import Context, Model
from mvplatform.components.part import Shape
from mvplatform.data.dataset import Dataset
from mvplatform.errors import RunError, UserError
from mvplatform.training.devices import explained_memory_errors, seeded
from mvplatform.training.features import Steps, apply_transforms, fit_transforms


@dataclass
class Pipeline:
    """Takes raw views to scores. A run has one, and so has each member of an ensemble."""

    spec: Spec[Model]
    steps: Steps
    model: Model
    fitted_scores: np.ndarray | None = None
    """What the model's `fit` returned. It is not saved."""

    @classmethod
    def fit(
        cls, spec: Spec[Model], task: TaskName, outputs: int, train: Dataset, context: Context
    ) -> Pipeline:
        """Fit the transforms and then the model, for `outputs` labels, classes or clusters."""
        check_served(spec, task, len(train.views))
        with explained_memory_errors(context.device):
            steps, train = fit_transforms(spec, train)
            validation, unlabelled = (
                apply_transforms(spec, steps, rows) if rows else None
                for rows in (context.validation, context.unlabelled)
            )
            context = replace(context, validation=validation, unlabelled=unlabelled)
            shape = Shape(task, tuple(view.features for view in train.views), outputs)
            with seeded(context.seed, context.device):
                model = spec.build(shape).to(context.device)
                return cls(spec, steps, model.eval(), model.fit(train, context))

    def transform(self, data: Dataset) -> Dataset:
        return apply_transforms(self.spec, self.steps, data.without_labels())

    def predict(self, data: Dataset) -> np.ndarray:
        with explained_memory_errors(self.model.device):
            scores = np.asarray(self.model.eval().predict(self.transform(data)), np.float32)
        if not np.isfinite(scores).all():
            row = data.ids[np.isfinite(scores).all(1).argmin()]
            raise RunError(f"The model {self.spec.use!r} gave row {row} no finite score.")
        return scores

    def embed(self, data: Dataset) -> np.ndarray | None:
        return self.model.embed(self.transform(data))

    def notes(self) -> list[str]:
        """What the transforms and the model have to say."""
        own = [step["note"] for view in self.steps for step in view if step and "note" in step]
        return list(dict.fromkeys([*own, *self.model.notes()]))

    def state(self) -> dict[str, Any]:
        shape = asdict(replace(self.model.shape, width=0))
        return {"shape": shape, "transforms": self.steps, "model": self.model.state()}

    @classmethod
    def restore(cls, spec: Spec[Model], state: dict[str, Any], device: torch.device) -> Pipeline:
        with torch.random.fork_rng([]):
            model = spec.build(Shape(**state["shape"] | {"views": tuple(state["shape"]["views"])}))
            model.restore(state["model"])
        return cls(spec, state["transforms"], model.to(device).eval())


def check_served(spec: Spec[Any], task: TaskName, views: int | None = None) -> None:
    """Refuse a component, or one in its slots, that does not serve this task or so few views."""
    for inner in spec.walk():
        component = inner.component
        if task not in component.tasks:
            raise UserError(
                f"{inner.use!r} does not serve the task {task}; it serves "
                f"{' and '.join(component.tasks)}."
            )
        if views is not None and views < component.min_views:
            raise UserError(
                f"{inner.use!r} needs at least {component.min_views} views; the data has {views}."
            )
