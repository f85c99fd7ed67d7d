"""The model for labels and classes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mvplatform import Context, Dataset, Shape
from mvplatform_kernel.blend import Blend, Calibration
from mvplatform_kernel.fusion import Fusion, key, recalled, with_every_view
from mvplatform_kernel.ridge import Ridge
from mvplatform_kernel.solvers import Exact, Groups, Landmark, groups_of

SECOND_STAGE = "second stage"


class Targets(NamedTuple):
    """(labels - their frequencies) / share where known, else 0: right on average."""

    values: Tensor
    known: Tensor
    share: Tensor
    """(labels,): the share of rows in which each label is known."""
    groups: Groups = None

    def take(self, rows: np.ndarray) -> "Targets":
        return Targets(
            self.values[rows], self.known[rows], self.share, groups_of(self.groups, rows)
        )

    def completed(self, solver: Exact | Landmark, steps: int) -> Tensor:
        """Targets whose fit is each label's own ridge regression on the rows that know it.

        The iteration stops moving where ridge * share * A = known * (labels - fitted), which is
        that regression's normal equation. So one factorisation serves all labels.
        """
        values = self.values
        for _ in range(0 if self.known.all() else steps):
            fitted = solver.fitted(values)
            values = values + self.share * (self.values + fitted - values) - self.known * fitted
        return values


class KernelLabels(Fusion):
    """Two stages of kernel ridge regression, with every setting chosen by leave-one-out error.

        S = Blend(f_v(x_v) for each view v that the row has)     (rows, labels)
        p = Calibration(frequencies + Blend(S, g(S)))            (rows, labels)

    f_v regresses the labels on view v. g regresses them on the leave-one-out S of the training
    rows, so it learns which labels go together, and links rows that share no view. It is dropped
    if it harms the validation rows. Source: this project's own stacking of such regressions.
    """

    name = "kernel_ridge"
    target_kinds = ("multilabel", "classes", "numbers")
    frequencies: Tensor
    shift: Tensor
    scale: Tensor

    class Settings(Fusion.Settings):
        second_stage: bool = Field(True, description="Whether to fit g.")
        completion_steps: int = Field(
            10, ge=0, description="Steps towards a solve over each label's known rows."
        )
        exact_rows: PositiveInt = Field(8000, description="The most rows that are solved exactly.")
        landmarks: int = Field(2000, ge=2, description="The random rows that stand for more.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.second = Ridge()
        self.stages = Blend()
        self.calibration = Calibration(exclusive=shape.task == "classification")

    def fit(self, train: Dataset, context: Context) -> None:
        assert train.labels
        train = with_every_view(train, np.flatnonzero(train.labels.labelled))
        assert train.labels
        labels, known = self.floats(train.labels.values), self.floats(train.labels.known)
        if scaling := self.shape.rules.scaling(train.labels):
            self.keep(
                **{
                    k: torch.tensor(x, device=self.device)
                    for k, x in zip(("shift", "scale"), scaling, strict=True)
                }
            )
            labels = self.floats((train.labels.values - scaling[0]) / scaling[1]) * known
        self.keep(frequencies=labels.sum(0) / known.sum(0).clamp(min=1))
        # The floor keeps a label that is hardly ever known from drowning the others.
        share = known.mean(0).clamp(min=known.mean() / 2)
        targets = Targets((labels - self.frequencies) * known / share, known, share, train.groups)

        held_out = [
            self._regress(ridge, key(view), view.values, targets.take(view.rows), context)
            for ridge, view in zip(self.ridges, train.views, strict=True)
        ]
        scores = self.blend.fit(*self.spread(train, held_out), targets.values)
        self.record_weights(train)
        if (
            SECOND_STAGE in context.chosen
            if context.chosen
            else self.settings.second_stage and not scaling
        ):
            second = self._regress(self.second, SECOND_STAGE, scores, targets, context)
            both = self.stages.fit(*_side_by_side(scores, second), targets.values)
            self.chosen[SECOND_STAGE]["weight"] = round(float(self.stages.influence[1]), 3)
            if context.validation and self._second_stage_harms(context.validation):
                del self.chosen[SECOND_STAGE]
            else:
                scores = both
        if not scaling:
            self.calibration.fit(self.frequencies + scores, labels, known)

    def predict(self, data: Dataset) -> np.ndarray:
        scores = self.fused(data)
        if SECOND_STAGE in self.chosen:
            scores = self._with_second_stage(scores)
        if hasattr(self, "scale"):
            return (self.shift + self.scale * (self.frequencies + scores)).cpu().numpy()
        return self.calibration(self.frequencies + scores).cpu().numpy()

    def embed(self, data: Dataset) -> np.ndarray:
        return self.fused(data).cpu().numpy()

    def _with_second_stage(self, scores: Tensor) -> Tensor:
        return self.stages(*_side_by_side(scores, self.second(scores)))

    def _second_stage_harms(self, rows: Dataset) -> bool:
        """In few dimensions, a row's leave-one-out score betrays its label by how it differs from
        its neighbours'. g then learns what no new row shows, which only fresh rows can tell.
        """
        assert rows.labels
        labels, known = self.floats(rows.labels.values), self.floats(rows.labels.known)
        first = self.fused(rows)
        before, after = (
            ((self.frequencies + scores - labels) * known).square().sum()
            for scores in (first, self._with_second_stage(first))
        )
        return bool(after > before)

    def _regress(
        self, ridge: Ridge, name: str, values: Any, targets: Targets, context: Context
    ) -> Tensor:
        """Choose and fit one ridge, and give its leave-one-out scores."""
        settings = self.settings
        if context.chosen:
            choice = recalled(context.chosen[name])
        else:
            rng = context.rng("search")
            choice, _ = settings.search.best(values, targets.values, targets.groups, rng)
        self.chosen[name] = choice._asdict()
        landmarks = np.arange(len(targets.values))
        if len(landmarks) > settings.exact_rows:
            shuffled = context.rng("landmarks").permutation(landmarks)
            landmarks = np.sort(shuffled[: settings.landmarks])
        solver = ridge.solver(values, choice, landmarks, targets.groups, self.device)
        completed = targets.completed(solver, settings.completion_steps)
        ridge.keep(coefficients=solver.coefficients(completed))
        # Completed targets carry a row's labels to its neighbours, so they would not hold it out.
        return solver.held_out(targets.values)


def _side_by_side(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    return torch.stack([first, second], 1), first.new_ones(len(first), 2)
