"""Kernel ridge regression, factorised once for any (n, c) targets T.

Rows with the same value in `groups` are held out together. Without groups, each row is its own.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

Groups = np.ndarray | None
MAX_BATCH_ROWS = 4096


def groups_of(groups: Groups, rows: np.ndarray) -> Groups:
    return None if groups is None else groups[rows]


def _batches(groups: Groups, device: torch.device) -> Iterator[Tensor]:
    """The row numbers of all groups of several rows, in (groups, size) batches."""
    if groups is None:
        return
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(numbers, kind="stable")
    for size in np.unique(sizes[sizes > 1]).tolist():
        members = order[sizes[numbers[order]] == size].reshape(-1, size)
        yield from torch.as_tensor(members, device=device).split(max(1, MAX_BATCH_ROWS // size))


class Exact:
    """A = (K + ridge / weights)^-1 (T - intercept) for an (n, n) kernel matrix K, in n^3 time.

    All that it gives is a deviation from the weighted mean of the targets.
    """

    def __init__(
        self, gram: Tensor, ridge: float, groups: Groups = None, weights: Tensor | None = None
    ) -> None:
        weights = gram.new_ones(len(gram)) if weights is None else weights
        self.noise, self.shares = (ridge / weights)[:, None], (weights / weights.sum())[:, None]
        shifted = gram.diagonal_scatter(gram.diagonal() + self.noise[:, 0])
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(shifted))
        # Without the constant direction, the mean is refitted whenever a row is held out.
        # Otherwise centred targets would give that row's own target away.
        sums = inverse.sum(1)
        self.inverse = inverse.addr_(sums, -sums / sums.sum())
        self.to_intercept, self.batches = sums / sums.sum(), list(_batches(groups, gram.device))

    def coefficients(self, targets: Tensor) -> Tensor:
        # The inverse is symmetric, and with few targets this order is several times faster.
        return (self._centred(targets).T.contiguous() @ self.inverse).T.contiguous()

    def intercept(self, targets: Tensor) -> Tensor:
        return self.to_intercept @ self._centred(targets)

    def fitted(self, targets: Tensor) -> Tensor:
        return self._centred(targets) - self.noise * self.coefficients(targets)

    def held_out(self, targets: Tensor) -> Tensor:
        """How far a fit on the other groups puts each row from their mean.

        A group's residuals are its block of the inverse, solved against its coefficients.
        """
        count, centred = len(targets), self._centred(targets)
        if count == 1 or any(rows.shape[1] == count for rows in self.batches):
            return torch.zeros_like(targets)
        coefficients = self.coefficients(targets)
        scores = centred / (1 - self.shares) - coefficients / self.inverse.diagonal()[:, None]
        for rows in self.batches:
            blocks, shares = self.inverse[rows[:, :, None], rows[:, None]], self.shares[rows]
            shift = shares.mT @ centred[rows] / (1 - shares.sum(1, keepdim=True))
            scores[rows] = centred[rows] + shift - torch.linalg.solve(blocks, coefficients[rows])
        return scores

    def _centred(self, targets: Tensor) -> Tensor:
        return targets - self.shares.T @ targets


class Landmark:
    """The same with K replaced by its Nystrom approximation C W^+ C', in n m^2 time.

    W is the (m, m) kernel matrix of the landmarks, and C the (n, m) kernel between all rows and
    them, which arrives in blocks of rows.
    """

    def __init__(
        self,
        gram: Tensor,
        blocks: Iterable[Tensor],
        rows: int,
        ridge: float,
        groups: Groups = None,
        weights: Tensor | None = None,
    ) -> None:
        self.roots = (gram.new_ones(rows) if weights is None else weights.sqrt())[:, None]
        values, vectors = torch.linalg.eigh(gram)
        kept = values > 1e-5 * values[-1].clamp(min=1)
        to_features = vectors[:, kept] * values[kept].rsqrt()
        self.basis = gram.new_empty(rows, to_features.shape[1])
        scatter = ridge * torch.eye(to_features.shape[1], dtype=torch.float64, device=gram.device)
        start = 0
        for block in blocks:
            at = slice(start, start + len(block))
            self.basis[at] = features = (block @ to_features).mul_(self.roots[at])
            scatter += features.T @ features
            start += len(block)
        root = torch.linalg.cholesky(scatter, upper=True).float()
        # From here on the basis is Q, where Q Q' maps targets to fitted values.
        for part in self.basis.split(MAX_BATCH_ROWS):
            part.copy_(torch.linalg.solve_triangular(root, part, upper=True, left=False))
        self.to_landmarks = torch.linalg.solve_triangular(root, to_features, upper=True, left=False)
        self.batches = list(_batches(groups, gram.device))

    def coefficients(self, targets: Tensor) -> Tensor:
        return self.to_landmarks @ (self.basis.T @ (targets * self.roots))

    def intercept(self, targets: Tensor) -> Tensor:
        return targets.new_zeros(targets.shape[1])

    def fitted(self, targets: Tensor) -> Tensor:
        return self.basis @ (self.basis.T @ (targets * self.roots)) / self.roots

    def held_out(self, targets: Tensor) -> Tensor:
        """For a group's rows Q_g of the basis: (I - Q_g Q_g')^-1 Q_g (Q'T - Q_g' T_g)."""
        targets = targets * self.roots
        projected = self.basis.T @ targets
        leverage = self.basis.norm(dim=1, keepdim=True).square()
        scores = (self.basis @ projected - leverage * targets) / (1 - leverage)
        for rows in self.batches:
            own = self.basis[rows]
            if rows.shape[1] == len(targets):
                scores[rows] = 0
            elif rows.shape[1] <= own.shape[2]:
                hat = own @ own.mT
                scores[rows] = _through_complement(hat, own @ projected - hat @ targets[rows])
            else:  # The same, through the smaller matrix.
                others = projected - own.mT @ targets[rows]
                scores[rows] = own @ _through_complement(own.mT @ own, others)
        return scores / self.roots


def _through_complement(matrices: Tensor, right: Tensor) -> Tensor:
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    return torch.linalg.solve(identity - matrices, right)
