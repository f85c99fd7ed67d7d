"""A linear model that weighs single columns."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mvplatform import Dataset
from mvplatform_kernel.families.base import Family, Problem, folds_of
from mvplatform_kernel.families.table import Table
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.kernel import Kernel

FOLDS = 8
SCREENED = 256
PENALTIES = (0.0003, 0.003, 0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45)
"""As shares of the penalty at which no column is used."""
STEPS = 4


class Lasso(Family):
    """B minimises |T - X B|^2 / 2n + penalty * sum_j |B_j| over the joined columns X.

    Each fit first keeps the 256 columns that correlate most with the targets. The fits at several
    penalties are averaged, by how likely their cross-validated errors make them.
    """

    coefficients: Tensor
    intercept: Tensor

    def __init__(self, views: int) -> None:
        super().__init__(views)
        self.table = Table(views)

    def fit(self, problem: Problem) -> Tensor:
        data, targets = problem.sample
        x = self.table.fit(data, targets.values.device)
        held_out = x.new_zeros(len(PENALTIES), *targets.values.shape)
        folds = folds_of(targets, FOLDS)
        for fold in folds if len(folds) > 1 else ():
            columns, mean, path = _fit(x, targets.values, targets.weights * (1 - fold))
            rows = fold.nonzero()[:, 0]
            held_out[:, rows] = (x[rows][:, columns] - mean) @ path
        errors = targets.error(held_out).clamp(min=TINY)
        shares = (-targets.independent / 2 * errors.log()).softmax(0)
        columns, mean, path = _fit(x, targets.values, targets.weights)
        coefficients = x.new_zeros(x.shape[1], path.shape[2])
        coefficients[columns] = torch.tensordot(shares, path, 1)
        self.keep(coefficients=coefficients, intercept=-mean @ coefficients[columns])
        return torch.tensordot(shares, held_out, 1)

    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        return torch.cat([x @ self.coefficients for x in self.table.blocks(data)]) + self.intercept


def _fit(x: Tensor, y: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The screened columns, their means, and their (penalties, columns, labels) coefficients."""
    weights = weights / weights.sum()
    matches = x.T @ ((y - weights @ y) * weights[:, None])
    columns = matches.norm(dim=1).topk(min(SCREENED, len(matches))).indices
    x = x.index_select(1, columns)
    x = x.sub_(mean := weights @ x).mul_(weights.sqrt()[:, None])
    return columns, mean, lasso_path((x.T @ x).double(), matches[columns].double()).float()


def lasso_path(
    scatter: Tensor, matches: Tensor, penalties: Sequence[float] = PENALTIES, steps: int = STEPS
) -> Tensor:
    """From X'X / n and X'T / n, by ridge regressions that penalise column j by 1 / |B_j|."""
    largest = matches.norm(dim=1).max().clamp(min=TINY)
    sizes, path = largest.expand(len(matches)), []
    for penalty in np.repeat(penalties, steps).tolist():
        roots = sizes.sqrt()[:, None]
        system = roots * scatter * roots.T
        system.diagonal().add_(penalty * largest)
        solved = roots * torch.cholesky_solve(roots * matches, torch.linalg.cholesky(system))
        # A column that reached 0 could never return.
        sizes = solved.norm(dim=1).clamp(min=1e-6 * largest)
        path.append(solved)
    return torch.stack(path[steps - 1 :: steps])
