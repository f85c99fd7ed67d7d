"""Kernel ridge regression, factorised once for any (n, c) targets T."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Exact:
    """A = (K + ridge I)^-1 (T - mean T) for a centred (n, n) kernel matrix K, in n^3 time."""

    def __init__(self, gram: Tensor, ridge: float) -> None:
        shifted = gram.diagonal_scatter(gram.diagonal() + ridge)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(shifted))
        # Without the constant direction, the mean is refitted whenever a row is held out.
        # Otherwise centred targets would give that row's own target away.
        self.inverse = inverse.sub_(1 / (ridge * len(gram)))
        self.ridge = ridge

    def coefficients(self, targets: Tensor) -> Tensor:
        return self.inverse @ (targets - targets.mean(0))

    def fitted(self, targets: Tensor) -> Tensor:
        return targets - targets.mean(0) - self.ridge * self.coefficients(targets)

    def held_out(self, targets: Tensor) -> Tensor:
        """How far a fit on the other rows puts each row from their mean."""
        count = len(targets)
        if count == 1:
            return torch.zeros_like(targets)
        residuals = self.coefficients(targets) / self.inverse.diagonal()[:, None]
        return (targets - targets.mean(0)) * (count / (count - 1)) - residuals


class Landmark:
    """The same with K replaced by its Nystrom approximation C W^+ C', in n m^2 time.

    W is the (m, m) kernel matrix of the landmarks, and C the (n, m) kernel between all rows and
    them, which arrives in blocks of rows.
    """

    def __init__(self, gram: Tensor, blocks: Iterable[Tensor], ridge: float) -> None:
        values, vectors = torch.linalg.eigh(gram)
        kept = values > 1e-5 * values[-1].clamp(min=1)
        to_features = vectors[:, kept] * values[kept].rsqrt()
        self.blocks = [block @ to_features for block in blocks]
        identity = torch.eye(to_features.shape[1], dtype=torch.float64, device=gram.device)
        scatter = sum(((block.T @ block).double() for block in self.blocks), ridge * identity)
        root = torch.linalg.cholesky(scatter, upper=True).float()
        # From here on the blocks stack to Q, where Q Q' maps targets to fitted values.
        for block in self.blocks:
            block.copy_(torch.linalg.solve_triangular(root, block, upper=True, left=False))
        self.to_landmarks = torch.linalg.solve_triangular(root, to_features, upper=True, left=False)

    def coefficients(self, targets: Tensor) -> Tensor:
        return self.to_landmarks @ self._project(targets)

    def fitted(self, targets: Tensor) -> Tensor:
        projected = self._project(targets)
        return torch.cat([block @ projected for block in self.blocks])

    def held_out(self, targets: Tensor) -> Tensor:
        leverage = torch.cat([block.square().sum(1, keepdim=True) for block in self.blocks])
        return (self.fitted(targets) - leverage * targets) / (1 - leverage)

    def _project(self, targets: Tensor) -> Tensor:
        parts = zip(self.blocks, targets.split([len(block) for block in self.blocks]), strict=True)
        return torch.stack([block.T @ part for block, part in parts]).sum(0)
