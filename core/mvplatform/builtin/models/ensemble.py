"""Any models, calibrated and weighted on rows that they were not fitted on."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import Field

from mvplatform import Context, Dataset, Labels, Model, Pipeline, Spec, Task, Transform, default
from mvplatform.builtin.models.stacking import Stack
from mvplatform.evaluation import cross_fit


class Ensemble(Model):
    """Combines several models by a weighted sum of their logits.

    The sum also has a term for the baseline's logits, and a bias. The members' weights are
    non-negative and minimise the task's loss on held-out labels, so the scores are calibrated and a
    useless member gets weight 0. Held-out scores are those of the validation rows. Where those are
    fewer than `min_validation`, out-of-fold scores of the training rows join them. Each member
    keeps its own transforms, which follow the ensemble's.
    """

    name = "ensemble"
    accepts_blanks = True
    view_kinds = ("numbers", "text", "images")

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            [], "Feature transforms that are applied before each member's own."
        )
        members: list[Spec[Model]] = default(["network"], "The models to combine.")
        min_validation: int = Field(
            50,
            ge=1,
            description="With fewer validation rows than this, the weights are also fitted on "
            "cross-validated scores of the training rows.",
        )
        parts: int = Field(
            3,
            ge=2,
            description="The number of folds for those cross-validated scores of the training "
            "rows.",
        )

    members: list[Pipeline]
    stack: Stack

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        return task.supervised

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterable[str]:
        return () if settings.members else ["An ensemble needs at least one member."]

    def fit(self, train: Dataset, context: Context) -> np.ndarray | None:
        assert train.labels
        repeats = (
            context.chosen["members"] if context.chosen else [None] * len(self.settings.members)
        )
        self._hold(self._fit_members(train, context, repeats))
        choices = [member.model.chosen for member in self.members]
        fitted = self._fitted_scores(train, context)
        if context.chosen:
            self.stack = Stack.of(self.shape.rules, train.labels, **context.chosen["stack"])
        else:
            held_out = self._held_out(train, context, fitted, choices)
            equal = [1 / len(self.members)] * len(self.members)
            self.stack = Stack.of(self.shape.rules, train.labels, weights=equal).fitted(held_out)
        self.chosen = {"members": choices, "stack": self.stack.coefficients}
        return None if fitted is None else self.stack(fitted)

    def _hold(self, members: list[Pipeline]) -> None:
        self.members = members
        # As submodules, they move with the ensemble and count among its parameters.
        self.models = torch.nn.ModuleList(member.model for member in members)

    def _fit_members(self, train: Dataset, context: Context, repeats: list[Any]) -> list[Pipeline]:
        members: list[Pipeline] = []
        steps = itertools.count(1)

        def log(step: int, values: Mapping[str, float]) -> None:
            context.log(next(steps), {f"member{len(members)}.{k}": v for k, v in values.items()})

        for spec, chosen in zip(self.settings.members, repeats, strict=True):
            seed = int(context.rng(f"member{len(members)}").integers(2**31))
            own = replace(context, seed=seed, chosen=chosen, log=log)
            members.append(Pipeline.fit(spec, self.shape.rules, self.shape.outputs, train, own))
        return members

    def _fitted_scores(self, train: Dataset, context: Context) -> np.ndarray | None:
        """(members, rows, outputs) for the training and unlabelled rows of a transductive run."""
        if not context.unlabelled:
            return None
        rows = train.join(context.unlabelled)
        return np.stack(
            [m.predict(rows) if m.fitted_scores is None else m.fitted_scores for m in self.members]
        )

    def _held_out(
        self, train: Dataset, context: Context, fitted: np.ndarray | None, choices: list[Any]
    ) -> list[tuple[np.ndarray, Labels]]:
        """Pairs of the members' (members, rows, outputs) scores and the truth."""
        held_out: list[tuple[np.ndarray, Any]] = []
        if validation := context.validation:
            scores = (
                _predict(self.members, validation)
                if fitted is None
                else fitted[:, len(train) : len(train) + len(validation)]
            )
            held_out.append((scores, validation.labels))
        assert train.labels
        groups = np.arange(len(train)) if train.groups is None else train.groups
        folds = min(self.settings.parts, len(np.unique(groups[train.labels.labelled])))
        if len(validation or ()) < self.settings.min_validation and folds > 1:
            quiet = Context(
                context.seed, context.device, score=context.score, metric=context.metric
            )

            def fit_predict(rest: Dataset, held: Dataset) -> np.ndarray:
                return _predict(self._fit_members(rest, quiet, choices), held)

            for rows, scores in cross_fit(fit_predict, train, folds, context.rng("folds")):
                held_out.append((scores, train.labels.take(rows)))
        return held_out

    def predict(self, data: Dataset) -> np.ndarray:
        return self.stack(_predict(self.members, data))

    def embed(self, data: Dataset) -> np.ndarray | None:
        """The members' representations, side by side."""
        found = [x for member in self.members if (x := member.embed(data)) is not None]
        return np.hstack([x.reshape(len(data), -1) for x in found]) if found else None

    def notes(self) -> list[str]:
        return [note for member in self.members for note in member.notes()]

    def diagnostics(self) -> dict[str, torch.Tensor]:
        return {"member_weights": torch.tensor(self.stack.weights)}

    def state(self) -> dict[str, Any]:
        members = [member.state() for member in self.members]
        stack = {"prior": self.stack.prior, "scaling": self.stack.scaling}
        return {"members": members, "chosen": self.chosen, **stack}

    def restore(self, state: dict[str, Any]) -> None:
        self.chosen = state["chosen"]
        self.stack = Stack(
            self.shape.rules, state["prior"], state.get("scaling"), **self.chosen["stack"]
        )
        pairs = zip(self.settings.members, state["members"], strict=True)
        self._hold([Pipeline.restore(spec, saved, self.device) for spec, saved in pairs])


def _predict(members: list[Pipeline], data: Dataset) -> np.ndarray:
    return np.stack([member.predict(data) for member in members])
