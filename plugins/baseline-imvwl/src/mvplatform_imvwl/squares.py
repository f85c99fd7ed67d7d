"""Many small least-squares problems at once, by coordinate descent."""

from dataclasses import dataclass

import torch
from torch import Tensor

MAX_SWEEPS = 1000
TOLERANCE = 1e-5


@dataclass(frozen=True)
class LeastSquares:
    """For each of m rows x, with g Gram matrices H that the rows weight differently:

    minimise  x' (sum_g w_g H_g + ridge I) x - 2 x' target
    """

    grams: Tensor
    """(g, k, k)."""
    weights: Tensor
    """(m, g)."""
    targets: Tensor
    """(m, k)."""
    ridge: float
    non_negative: bool = True

    def cost(self, x: Tensor) -> Tensor:
        """The sum over the rows, in double precision."""
        pulled = self.ridge * x - 2 * self.targets
        for gram, weight in zip(self.grams, self.weights.T, strict=True):
            pulled.addcmul_(x @ gram, weight[:, None])
        return (pulled * x).sum(1).double().sum()

    def sweep(self, start: Tensor) -> Tensor:
        """(m, k) -> (m, k): minimise exactly in each coordinate in turn, so no row gets worse."""
        # Transposed, so that one coordinate of all rows is contiguous.
        x = start.T.clone(memory_format=torch.contiguous_format)
        weights, targets = self.weights.T.contiguous(), self.targets.T.contiguous()
        own = self.grams.diagonal(dim1=1, dim2=2)
        couplings = (self.grams - own.diag_embed()).unbind(1)
        curvatures = own.T @ weights + self.ridge
        for value, coupling, target, curvature in zip(
            x, couplings, targets, curvatures, strict=True
        ):
            torch.div(target - (coupling @ x).mul_(weights).sum(0), curvature, out=value)
            if self.non_negative:
                value.clamp_(min=0)
        return x.T

    def solve(self) -> Tensor:
        """(m, k): the minimum. Each row stops by itself, so it does not depend on the others."""
        x = torch.zeros_like(self.targets)
        moving = torch.ones_like(x[:, :1], dtype=torch.bool)
        for _ in range(MAX_SWEEPS):
            before, x = x, torch.where(moving, self.sweep(x), x)
            moving = (x - before).norm(dim=1, keepdim=True) > TOLERANCE * x.norm(
                dim=1, keepdim=True
            )
            if not moving.any():
                break
        return x
