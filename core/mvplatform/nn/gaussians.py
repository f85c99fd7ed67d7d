"""Diagonal Gaussians, for models whose codes are distributions."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_ABSENT = -1e4
"""A log precision that counts for nothing, and unlike -inf gives no NaN for a row with no view."""


class Gaussian(NamedTuple):
    """A diagonal Gaussian. The last axis holds its dimensions, and the other axes broadcast."""

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def softplus(cls, outputs: Tensor, floor: float) -> Gaussian:
        """Make one from (..., 2 h) outputs: means, then variances before a softplus."""
        mean, spread = outputs.chunk(2, -1)
        return cls(mean, (functional.softplus(spread) + floor).log())

    @property
    def deviation(self) -> Tensor:
        return (self.log_variance / 2).exp()

    def sample(self, draws: int = 1) -> Tensor:
        """The mean of this many draws, taken as one. Gradients pass through it."""
        return self.mean + self.deviation / draws**0.5 * torch.randn_like(self.mean)

    def log_density(self, points: Tensor) -> Tensor:
        """The log density at these points, without its constant term."""
        return -(((points - self.mean) / self.deviation).square() + self.log_variance).sum(-1) / 2

    def divergence(self, other: Gaussian) -> Tensor:
        """The KL divergence of this Gaussian from the other, summed over the dimensions."""
        ratio = self.log_variance - other.log_variance
        gap = (self.mean - other.mean) / other.deviation
        return (ratio.exp() + gap.square() - ratio - 1).sum(-1) / 2

    def against_many(self) -> Gaussian:
        """Reshape (B, h) to (B, 1, h), so that it broadcasts against several Gaussians a row."""
        return Gaussian(self.mean[:, None], self.log_variance[:, None])

    def product(self, weights: Tensor, prior: bool = False) -> Gaussian:
        r"""Multiply each row's (B, s, h) experts, which have (B, s) weights, into one of (B, h).

        $$
        \frac{1}{\sigma^2} = \sum_v \frac{w_v}{\sigma_v^2}, \qquad
        \mu = \sigma^2 \sum_v \frac{w_v \mu_v}{\sigma_v^2}
        $$

        With `prior`, a standard normal joins every row's experts.
        """
        logs = torch.where(weights > 0, weights.clamp_min(1e-30).log(), _ABSENT)
        means, log_precisions = self.mean, logs[..., None] - self.log_variance
        if prior:
            means = functional.pad(means, (0, 0, 0, 1))
            log_precisions = functional.pad(log_precisions, (0, 0, 0, 1))
        return Gaussian((log_precisions.softmax(1) * means).sum(1), -log_precisions.logsumexp(1))
