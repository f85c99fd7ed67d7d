"""The DM2L model."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from mvplatform import Batch, Context, Shape
from mvplatform.data import check_pairs
from mvplatform.nn import inner, squared_distances
from mvplatform_multilabel.classical import Classical, WeakLabels
from mvplatform_multilabel.filling import Filling
from mvplatform_multilabel.limits import MAX_ROWS
from mvplatform_multilabel.linalg import RowSets, nuclear_norm, polar

CUTOFF = 0.005
RESTART_EVERY = 20
MAX_HALVINGS = 30
USUAL: dict[str, dict[str, Any]] = {
    "linear": {"rank_weight": 1e-5, "iterations": 24, "steps": 1},
    "kernel": {"rank_weight": 1e-4, "iterations": 9, "steps": 1000},
}


class DM2L(Classical):
    """A regression on the joined views, of low rank within each label and high rank overall.

    With labels S of -1 and +1, a mask G of the known ones, predictions F = X B, and F_k the rows
    of F that are known positives of label k:

        J = |G * (F - S)|^2 / 2 + rank_weight ( sum_k |F_k|_* - |F|_* )

    X holds the views side by side, a missing one filled with its mean, and a column of ones. The
    kernel form puts the Gaussian kernel of those rows in its place, and takes at most 20,000.
    There is no ridge: stopping early is what regularises it.

    Source: Ma and Chen, Pattern Recognition 111, 2021, and its code.
    """

    name = "dm2l"
    weights: Tensor
    points: Tensor

    class Settings(Classical.Settings):
        form: Literal["linear", "kernel"] = Field(
            "linear",
            description="Whether to regress on the features (`linear`) or on their Gaussian "
            "`kernel`.",
        )
        sigma: PositiveFloat = Field(
            1.0, description="The standard deviation of the Gaussian kernel."
        )
        rank_weight: NonNegativeFloat | None = Field(
            None,
            description="The weight of the nuclear norms (λ in the paper). By default it is 1e-5, "
            "or 1e-4 in the kernel form.",
        )
        iterations: PositiveInt | None = Field(
            None,
            description="The largest number of rounds. By default it is 24, or 9 in the kernel "
            "form.",
        )
        steps: PositiveInt | None = Field(
            None,
            description="The largest number of descent steps in a round. By default it is 1, or "
            "1,000 in the kernel form.",
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.filling = Filling()

    def check_size(self, rows: int) -> None:
        if self.settings.form == "kernel":
            check_pairs("dm2l's kernel form", rows, MAX_ROWS, "Set model.form to linear.")

    def solve(self, batch: Batch, labels: WeakLabels, context: Context) -> None:
        usual = USUAL[self.settings.form]
        given = usual | self.settings.model_dump(include=set(usual), exclude_none=True)
        if self.settings.form == "kernel":
            self.keep(points=self.filling.joined(batch))
        solver = ConcaveConvex(self._design(batch), labels, given["rank_weight"])
        for iteration, objective in enumerate(solver.run(given["iterations"], given["steps"]), 1):
            context.log(iteration, {"objective": objective})
            self.chosen["iterations"] = iteration
        self.keep(weights=solver.weights)

    def margins(self, batch: Batch) -> Tensor:
        return self._design(batch).to(self.weights) @ self.weights

    def _design(self, batch: Batch) -> Tensor:
        x = self.filling.joined(batch)
        if self.settings.form == "linear":
            return x
        distances = squared_distances(x.double(), self.points.double())
        return (distances / (-2 * self.settings.sigma**2)).exp_()


class ConcaveConvex:
    """Each round replaces |F|_* by its tangent <A, F>, and descends the convex bound Q on J.

    Products with X are in its own precision, and everything else is in double.
    """

    def __init__(self, x: Tensor, labels: WeakLabels, rank_weight: float) -> None:
        self.x, self.rank_weight = x, rank_weight
        self.known, self.signs = labels.known, labels.signs
        self.labels = RowSets([column.nonzero()[:, 0] for column in labels.positives.T], len(x))
        self.weights = torch.eye(x.shape[1], self.signs.shape[1]).to(self.signs)
        self.scores = self._times(self.weights)

    def run(self, rounds: int, steps: int) -> Iterator[float]:
        """J after each round, until B moves by less than a thousandth."""
        for _ in range(rounds):
            before = self.weights
            self._descend(polar(self.scores, CUTOFF), steps)
            yield float(self._convex(self.scores) - self.rank_weight * nuclear_norm(self.scores))
            if (self.weights - before).norm() < 1e-3 * before.norm():
                return

    def _descend(self, tangent: Tensor, steps: int) -> None:
        """Polak-Ribiere conjugate gradients, until Q falls by less than a relative 1e-5."""

        def bound(scores: Tensor) -> Tensor:
            return self._convex(scores) - self.rank_weight * inner(tangent, scores)

        value = bound(self.scores)
        direction = previous = torch.zeros_like(self.weights)
        for number in range(steps):
            gradient = self._gradient(tangent)
            if number % RESTART_EVERY:
                momentum = inner(gradient, gradient - previous) / inner(previous, previous)
                direction = momentum.clamp_min(0) * direction - gradient
            else:
                direction = -gradient
            change = self._times(direction)
            # The step that would be exact if only the squared error were curved.
            curvature = (self.known * change).square().sum()
            step = torch.where(curvature > 0, -inner(gradient, direction) / curvature, 0)
            for _ in range(MAX_HALVINGS):
                if (lower := bound(self.scores + step * change)) < value:
                    break
                step = step / 2
            else:
                return
            self.weights, self.scores = self.weights + step * direction, self.scores + step * change
            if value - lower < 1e-5 * value.abs():
                return
            value, previous = lower, gradient

    def _convex(self, scores: Tensor) -> Tensor:
        error = (self.known * scores - self.signs).square().sum() / 2
        return error + self.rank_weight * self.labels.nuclear_norm(scores)

    def _gradient(self, tangent: Tensor) -> Tensor:
        within = self.labels.apply(partial(polar, cutoff=CUTOFF), self.scores)
        of_scores = self.known * self.scores - self.signs + self.rank_weight * (within - tangent)
        return (self.x.T @ of_scores.to(self.x)).double()

    def _times(self, weights: Tensor) -> Tensor:
        return (self.x @ weights.to(self.x)).double()
