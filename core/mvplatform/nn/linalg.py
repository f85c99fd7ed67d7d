"""Linear algebra for methods that have solvers of their own."""

from collections.abc import Callable

import torch
from torch import Tensor


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    """Return the (n, m) squared Euclidean distances between the rows of two matrices."""
    distances = torch.addmm(others.square().sum(1), points, others.T, alpha=-2)
    return distances.add_(points.square().sum(1, keepdim=True)).clamp_min_(0)


def inner(first: Tensor, second: Tensor) -> Tensor:
    """The sum of the products of corresponding entries."""
    return torch.dot(first.flatten(), second.flatten())


def conjugate_gradients(
    system: Callable[[Tensor], Tensor],
    preconditioner: Callable[[Tensor], Tensor],
    target: Tensor,
    start: Tensor,
    steps: int = 20,
    tolerance: float = 1e-6,
) -> Tensor:
    """Solve system(x) = target, for a positive definite system and an x of any shape.

    The preconditioner is a cheap, rough inverse of the system. It stops after `steps`, or when the
    residual is `tolerance` of the target. No step raises the quadratic that the solution minimises.
    """
    x, residual, enough = start, target - system(start), tolerance * target.norm()
    direction, before = torch.zeros_like(x), target.new_ones(())
    for _ in range(steps):
        if residual.norm() <= enough:
            break
        guess = preconditioner(residual)
        size = inner(residual, guess)
        direction, before = torch.addcmul(guess, size / before, direction), size
        change = system(direction)
        step = size / inner(direction, change).clamp_min(torch.finfo(x.dtype).tiny)
        x, residual = torch.addcmul(x, step, direction), torch.addcmul(residual, -step, change)
    return x
