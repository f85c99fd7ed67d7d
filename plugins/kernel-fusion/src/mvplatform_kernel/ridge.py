"""Kernel ridge regression on the observed rows of one view."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from mvplatform import Part
from mvplatform_kernel.kernel import Choice, Kernel
from mvplatform_kernel.rows import on_device
from mvplatform_kernel.solvers import Exact, Groups, Landmark
from mvplatform_kernel.targets import Targets

BLOCK_ROWS = 2048


class Ridge(Part):
    """f(x) = k(x, landmarks) A + intercept: (rows, features) -> (rows, c)."""

    coefficients: Tensor
    intercept: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.kernel = Kernel()

    @property
    def is_fitted(self) -> bool:
        return hasattr(self, "coefficients")

    def fit(self, values: Any, choice: Choice, targets: Targets, settings: Any) -> Tensor:
        """Fit within the limits of the model's settings, and give the held-out scores."""
        rows = len(targets.values)
        landmarks = rows if rows <= settings.exact_rows else settings.landmarks
        solver = self.solver(values, choice, landmarks, targets.groups, targets.weights)
        self.solve(solver, targets.completed(solver, settings.completion_steps))
        # Completed targets carry a row's labels to its neighbours, so they would not hold it out.
        return solver.held_out(targets.values)

    def solver(
        self,
        values: Any,
        choice: Choice,
        landmarks: int,
        groups: Groups,
        weights: Tensor,
    ) -> Exact | Landmark:
        """Fit the kernel on this many leading rows, and factorise it."""
        gram = self.kernel.fit(on_device(values[:landmarks], weights.device), choice)
        if landmarks >= len(weights):
            return Exact(gram, choice.ridge, groups, weights)
        return Landmark(gram, self._blocks(values), len(weights), choice.ridge, groups, weights)

    def solve(self, solver: Exact | Landmark, targets: Tensor) -> None:
        self.keep(coefficients=solver.coefficients(targets), intercept=solver.intercept(targets))

    def forward(self, values: Any) -> Tensor:
        scores = [block @ self.coefficients for block in self._blocks(values)]
        return torch.cat([self.coefficients[:0], *scores]) + self.intercept

    def _blocks(self, values: Any) -> Iterator[Tensor]:
        for start in range(0, values.shape[0], BLOCK_ROWS):
            yield self.kernel(values[start : start + BLOCK_ROWS])
