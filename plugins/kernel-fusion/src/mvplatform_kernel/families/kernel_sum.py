"""One Gaussian process on all views at once."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Dataset
from mvplatform_kernel.families.base import Family, Problem, leading
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.kernel import Kernel
from mvplatform_kernel.ridge import BLOCK_ROWS
from mvplatform_kernel.solvers import Exact, Landmark
from mvplatform_kernel.targets import Targets

EVIDENCE_ROWS = 700
EVIDENCE_STEPS = 15
COMPONENTS = 16


class KernelSum(Family):
    """k = sum over views of (a_v Gaussian_v + b_v linear_v) + c Gaussian on the joined views.

    A view adds nothing to a row that lacks it. The weights and the noise maximise the marginal
    likelihood, so a signal that no view has alone, such as a difference of two, is found.
    """

    present: Tensor
    """(m, views): which landmarks have each view."""
    offsets: Tensor
    """(parts, m): the mean of each part over the landmarks."""
    spreads: Tensor
    """(views,): the mean squared distance between landmarks."""
    lengths: Tensor
    """(m,): the squared length of each landmark in the joined views."""
    weights: Tensor
    coefficients: Tensor
    intercept: Tensor
    axes: Tensor

    def fit(self, problem: Problem) -> Tensor:
        (data, targets), settings, kernels = problem.sample, problem.settings, problem.kernels
        self.keep(weights=targets.values[0, :0])
        few = leading(data, min(EVIDENCE_ROWS, self._landmarks(problem)))
        parts = torch.stack(list(self._parts(few, kernels, fit=True)))
        weights, ridge = most_likely(parts, targets.take(np.arange(len(few))))
        self.keep(weights=weights)
        landmarks = leading(data, self._landmarks(problem))
        gram = self._sum(iter(parts) if landmarks is few else self._parts(landmarks, kernels, True))
        # A smaller ridge would drown in the rounding errors of float32.
        ridge = max(ridge, 1e-6 * len(data) * float(gram.diagonal().mean()), 1e-4)
        solver: Exact | Landmark
        if landmarks is data:
            solver = Exact(gram, ridge, targets.groups, targets.weights)
        else:
            blocks = self._blocks(data, kernels)
            solver = Landmark(gram, blocks, len(data), ridge, targets.groups, targets.weights)
        completed = targets.completed(solver, settings.completion_steps)
        self.keep(
            coefficients=solver.coefficients(completed), intercept=solver.intercept(completed)
        )
        vectors, values, _ = torch.svd_lowrank(gram, min(COMPONENTS, len(gram)))
        self.keep(axes=(vectors * torch.where(values > 1e-4, values.rsqrt(), 0)).contiguous())
        return solver.held_out(targets.values)

    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        scores = [block @ self.coefficients for block in self._blocks(data, kernels)]
        return torch.cat([self.coefficients[:0], *scores]) + self.intercept

    def components(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        """(rows, at most 16): the leading principal components under this kernel."""
        return torch.cat([self.axes[:0], *(x @ self.axes for x in self._blocks(data, kernels))])

    @staticmethod
    def _landmarks(problem: Problem) -> int:
        settings, rows = problem.settings, problem.judged
        exact = len(problem.data) <= settings.exact_rows
        return int(rows if exact else min(rows, settings.landmarks, settings.exact_rows))

    def _blocks(self, data: Dataset, kernels: Sequence[Kernel]) -> Iterator[Tensor]:
        for start in range(0, len(data), BLOCK_ROWS):
            rows = data.take(np.arange(start, min(start + BLOCK_ROWS, len(data))))
            yield self._sum(self._parts(rows, kernels))

    def _sum(self, parts: Iterator[Tensor]) -> Tensor:
        first, *others = self.weights.tolist()
        total = next(parts) * first
        for weight, part in zip(others, parts, strict=True):
            total.add_(part, alpha=weight)
        return total

    def _parts(
        self, data: Dataset, kernels: Sequence[Kernel], fit: bool = False
    ) -> Iterator[Tensor]:
        """Each centred (rows, m) kernel of the sum. With `fit`, these rows become the landmarks."""
        present, views = torch.tensor(data.present, device=self.weights.device), len(data.views)
        if fit:
            offsets = torch.zeros(2 * views + 1, len(data), device=present.device)
            self.keep(present=present, offsets=offsets, spreads=offsets.new_ones(views))

        def centred(part: int, values: Tensor) -> Tensor:
            values.sub_(values.mean(1, keepdim=True))
            offsets = self.offsets[part, : values.shape[1]]
            return values.sub_(offsets.copy_(values.mean(0)) if fit else offsets)

        products = self.offsets.new_zeros(len(data), len(self.present))
        lengths = self.offsets.new_zeros(len(data))
        for number, (view, kernel) in enumerate(zip(data.views, kernels, strict=False)):
            rows, columns = present[:, number], self.present[:, number]
            if not len(view.rows) or not (count := int(columns.sum())):
                yield from 2 * [torch.zeros_like(products)]
                continue
            distances = kernel.distances(view.values)[:, :count]
            if fit:
                self.spreads[number] = distances.mean()
            yield _padded(centred(2 * number, kernel.similarities(distances)), rows, columns)
            spread = self.spreads[number]
            scale = torch.maximum(spread, kernel.width / 10).clamp(min=TINY)
            distances = distances / scale
            lengths[view.rows] += 2 * distances.mean(1) - spread / scale
            products += (linear := _padded(centred(2 * number + 1, -distances), rows, columns))
            yield linear
        if fit:
            self.keep(lengths=lengths)
        distances = products.mul_(-2).add_(lengths[:, None]).add_(self.lengths).clamp_(min=0)
        yield centred(
            2 * views, distances.div_(-self.lengths.mean().clamp(min=1)).clamp_(-40).exp_()
        )


def _padded(block: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The block at the rows and columns that the masks select, and zeros elsewhere."""
    if block.shape == (len(rows), len(columns)):
        return block
    block = functional.pad(block, (1, 0, 1, 0)).index_select(1, columns.cumsum(0) * columns)
    return block.index_select(0, rows.cumsum(0) * rows)


def most_likely(parts: Tensor, targets: Targets) -> tuple[Tensor, float]:
    """The weights of (parts, n, n) kernels, and the ridge, that make the targets most likely.

    Each weight is multiplied by tr(A' K_p A) / (labels tr(K^-1 K_p)) for A = K^-1 T, which is 1
    where the likelihood is flat. What the rows of a group share is counted as noise.
    """
    count, units = len(parts), torch.tensor(targets.units, device=parts.device)
    shared = (units[:, None] == units).float()
    noises = [(1 / targets.weights).diag(), *([shared] if targets.groups is not None else [])]
    flat = torch.cat([parts, torch.stack(noises)]).flatten(1)
    values = (targets.values - targets.values.mean(0)).double()
    values = values / values.square().mean().sqrt().clamp(min=TINY)
    sizes = flat[:, :: len(units) + 1].mean(1)
    weights = torch.where(sizes > 1e-6, 0.5 / sizes, 0)
    weights[:count] /= count
    weights[count:] /= len(noises)
    for _ in range(EVIDENCE_STEPS):
        # The constant stands for the unknown mean.
        gram = (weights @ flat).view_as(shared).double() + 1
        gram.diagonal().add_(1e-6 * gram.trace())
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        solved = inverse @ values
        seen, expected = (flat @ x.flatten().float() for x in (solved @ solved.T, inverse))
        weights *= (seen / (values.shape[1] * expected).clamp(min=TINY)).clamp(0.1, 10)
    ridge = weights[count] + weights[count + 1 :].sum() * shared.sum(1).mean()
    return weights[:count].clone(), float(ridge)
