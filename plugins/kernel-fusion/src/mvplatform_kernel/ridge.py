"""Kernel ridge regression on the observed rows of one view."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvplatform import Part
from mvplatform_kernel.kernel import Choice, Kernel
from mvplatform_kernel.rows import on_device
from mvplatform_kernel.solvers import Exact, Groups, Landmark

BLOCK_ROWS = 2048


class Ridge(Part):
    """f(x) = k(x, landmarks) A: (rows, features) -> (rows, c)."""

    coefficients: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.kernel = Kernel()

    def solver(
        self,
        values: Any,
        choice: Choice,
        landmarks: np.ndarray,
        groups: Groups,
        device: torch.device,
    ) -> Exact | Landmark:
        """Fit the kernel on the landmarks, which are ascending row numbers, and factorise it."""
        gram = self.kernel.fit(on_device(values[landmarks], device), choice)
        if len(landmarks) == values.shape[0]:
            return Exact(gram, choice.ridge, groups)
        return Landmark(gram, self._blocks(values), values.shape[0], choice.ridge, groups)

    def forward(self, values: Any) -> Tensor:
        scores = [block @ self.coefficients for block in self._blocks(values)]
        return torch.cat([self.coefficients[:0], *scores])

    def _blocks(self, values: Any) -> Iterator[Tensor]:
        for start in range(0, values.shape[0], BLOCK_ROWS):
            yield self.kernel(values[start : start + BLOCK_ROWS])
