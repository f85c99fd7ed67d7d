"""A linear model on every column of the sparse views, however rare."""

from collections.abc import Sequence

import torch
from scipy import sparse
from torch import Tensor

from mvplatform import Dataset
from mvplatform.nn import conjugate_gradients
from mvplatform_kernel.families.base import Family, Problem, folds_of
from mvplatform_kernel.kernel import Kernel
from mvplatform_kernel.rows import SparseRows, on_device

FOLDS = 5
RIDGES = (8.0, 2.0, 0.5, 0.125)
STEPS = 25


class SparseLinear(Family):
    """Ridge regression on the TF-IDF rows of all sparse views, by conjugate gradients.

    It is exact for any number of rows, where landmarks would miss the rare columns.
    """

    views: Tensor
    columns: Tensor
    """Those that a training row fills, counted across the views."""
    rarity: Tensor
    coefficients: Tensor
    intercept: Tensor

    def fit(self, problem: Problem) -> Tensor | None:
        data, targets = problem.data, problem.targets
        views = [number for number, view in enumerate(data.views) if view.is_sparse]
        if not any(data.views[number].values.nnz for number in views):
            return None
        self.keep(views=torch.tensor(views, device=targets.values.device))
        columns, counts = self._joined(data).columns.unique(return_counts=True)
        self.keep(columns=columns, rarity=1 - ((counts + 1) / (len(data) + 1)).log())
        x, judged = self._rows(data), torch.arange(len(data), device=counts.device) < problem.judged
        start = targets.values.new_zeros(len(columns), targets.values.shape[1])

        def solve(weights: Tensor, ridge: float, start: Tensor) -> tuple[Tensor, Tensor]:
            def back(values: Tensor) -> Tensor:
                return x.transposed @ (
                    (values - weights @ values / weights.sum()) * weights[:, None]
                )

            found = conjugate_gradients(
                lambda b: back(x @ b) + ridge * b,
                lambda r: r,
                back(targets.values),
                start,
                STEPS,
                1e-3,
            )
            scores = x @ found
            return found, scores - weights @ scores / weights.sum()

        folds = folds_of(targets, FOLDS)
        if len(folds) < 2:
            return None
        # The first fold chooses the ridge.
        errors, found, first = [], start, targets._replace(weights=targets.weights * folds[0])
        for ridge in RIDGES:
            found, scores = solve(targets.weights * (1 - folds[0]), ridge, found)
            errors.append(float(first.error(scores)))
        ridge = RIDGES[errors.index(min(errors))]
        held_out = torch.zeros_like(targets.values)
        for fold in folds * judged:
            held_out += solve(targets.weights * (1 - fold), ridge, start)[1] * fold[:, None]
        found, scores = solve(targets.weights, ridge, found)
        self.keep(coefficients=found, intercept=(scores - x @ found)[0])
        return held_out[: problem.judged]

    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        return self._rows(data) @ self.coefficients + self.intercept

    def _joined(self, data: Dataset) -> SparseRows:
        blocks = []
        for view in (data.views[number] for number in self.views.tolist()):
            cells = sparse.coo_array(view.values)
            place = (view.rows[cells.row], cells.col)
            blocks.append(sparse.coo_array((cells.data, place), (len(data), view.features)))
        rows = on_device(sparse.hstack(blocks), self.views.device)
        assert isinstance(rows, SparseRows)
        return rows

    def _rows(self, data: Dataset) -> SparseRows:
        """Square roots times rarity, with each view's part of a row at length 1."""
        x, views = self._joined(data), self.views.tolist()
        ends = x.columns.new_tensor([data.views[number].features for number in views]).cumsum(0)
        parts = x.rows * len(views) + torch.searchsorted(ends, x.columns, right=True)
        at = torch.searchsorted(self.columns, x.columns).clamp(max=len(self.columns) - 1)
        values = x.values.abs().sqrt().copysign(x.values) * self.rarity[at]
        values = values * (self.columns[at] == x.columns)
        squares = values.new_zeros(len(x) * len(views)).index_add_(0, parts, values.square())
        values = torch.where(values != 0, values * squares[parts].rsqrt(), 0)
        return SparseRows(values.float(), at, x.starts, len(self.columns))
