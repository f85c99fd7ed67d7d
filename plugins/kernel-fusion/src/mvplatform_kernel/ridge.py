"""Kernel ridge regression on the observed rows of one view."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvplatform import Part
from mvplatform_kernel.kernel import Choice, Kernel, dense
from mvplatform_kernel.solvers import Exact, Landmark

BLOCK_ROWS = 2048


class Ridge(Part):
    """f(x) = k(x, landmarks) A: (rows, features) -> (rows, c)."""

    coefficients: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.kernel = Kernel()

    def solver(
        self, values: Any, choice: Choice, landmarks: np.ndarray, device: torch.device
    ) -> Exact | Landmark:
        """Fit the kernel on the landmarks, which are ascending row numbers, and factorise it."""
        gram = self.kernel.fit(dense(values, landmarks, device), choice)
        if len(landmarks) == values.shape[0]:
            return Exact(gram, choice.ridge)
        return Landmark(gram, self._blocks(values), choice.ridge)

    def forward(self, values: Any) -> Tensor:
        return torch.cat([block @ self.coefficients for block in self._blocks(values)])

    def _blocks(self, values: Any) -> Iterator[Tensor]:
        rows = np.arange(values.shape[0])
        for block in np.split(rows, rows[BLOCK_ROWS::BLOCK_ROWS]):
            yield self.kernel(dense(values, block, self.kernel.landmarks.device))
