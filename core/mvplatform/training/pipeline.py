"""A model together with its fitted transforms."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from mvplatform.components.base import Spec, TaskName
from mvplatform.components.model import Context, Model
from mvplatform.components.part import Shape
from mvplatform.components.task import Task, check_served, find_task, task_use
from mvplatform.data.dataset import Dataset
from mvplatform.errors import RunError, UserError
from mvplatform.training.devices import explained_memory_errors, seeded, torch_defaults
from mvplatform.training.features import Features


@dataclass
class Pipeline:
    """A fitted model together with its transforms, which takes raw views to scores.

    A run has one, and so has each member of an ensemble.
    """

    spec: Spec[Model]
    features: Features
    model: Model
    fitted_scores: np.ndarray | None = None
    """What the model's `fit` returned. It is not saved."""

    @classmethod
    def fit(
        cls,
        spec: Spec[Model],
        task: TaskName | Task,
        outputs: int,
        train: Dataset,
        context: Context,
    ) -> Pipeline:
        """Fit the transforms and then the model, for this many outputs."""
        task = find_task(task, spec.registry)
        check_served(spec, task, len(train.views))
        if train.weights is not None and not spec.component.accepts_weights:
            raise UserError(f"The model {spec.use!r} takes no sample weights. The auto recipes do.")
        with explained_memory_errors(context.device), torch_defaults():
            features = Features(spec, context.device)
            train = features.fit(train)
            validation, unlabelled = (
                features.apply(rows) if rows else None
                for rows in (context.validation, context.unlabelled)
            )
            context = replace(context, validation=validation, unlabelled=unlabelled)
            shape = Shape(task.name, tuple(x.features for x in train.views), outputs, rules=task)
            with seeded(context.seed, context.device):
                model = spec.build(shape).to(context.device).eval()
                return cls(spec, features, model, model.fit(train, context))

    def transform(self, data: Dataset) -> Dataset:
        """Apply the fitted transforms to these rows, and drop their labels."""
        return self.features.apply(data.without_labels())

    def predict(self, data: Dataset) -> np.ndarray:
        """Return the (rows, outputs) scores of untransformed rows."""
        with explained_memory_errors(self.model.device), torch_defaults():
            scores = np.asarray(self.model.eval().predict(self.transform(data)))
        if not np.isfinite(scores).all():
            row = data.ids[np.isfinite(scores).all(1).argmin()]
            raise RunError(f"The model {self.spec.use!r} gave row {row} no finite score.")
        return scores.astype(self.model.shape.rules.score_type, copy=False)

    def embed(self, data: Dataset) -> np.ndarray | None:
        """Return the model's representation of untransformed rows, if it has one."""
        with explained_memory_errors(self.model.device), torch_defaults():
            return self.model.embed(self.transform(data))

    def notes(self) -> list[str]:
        """Return the lines that the transforms and the model print with the result."""
        return list(dict.fromkeys([*self.features.notes(), *self.model.notes()]))

    def state(self) -> dict[str, Any]:
        shape = self.model.shape
        task = task_use(shape.rules, self.spec.registry)
        saved = {"task": task, "views": shape.views, "outputs": shape.outputs}
        return {"shape": saved, "features": self.features.states, "model": self.model.state()}

    @classmethod
    def restore(cls, spec: Spec[Model], state: dict[str, Any], device: torch.device) -> Pipeline:
        saved = state["shape"]
        task = find_task(saved["task"], spec.registry)
        # Format 1 has only the steps. An ensemble's members pass here too, so they are read here.
        old: Any = [{"steps": x, "offsets": None, "texts": {}} for x in state.get("transforms", ())]
        with torch.random.fork_rng([]), torch_defaults():
            features = Features(spec, device, state.get("features", old))
            model = spec.build(
                Shape(task.name, tuple(saved["views"]), saved["outputs"], rules=task)
            )
            model.to(device).restore(state["model"])
        return cls(spec, features, model.to(device).eval())
