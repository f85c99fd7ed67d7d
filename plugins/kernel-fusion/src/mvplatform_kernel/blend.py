"""The few numbers that are fitted to held-out scores: weights, and a map to probabilities."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Part
from mvplatform_kernel.geometry import TINY

LOGIT_MARGIN = 0.05


class Blend(Part):
    """The weighted sum of the scores S_v that a row has: g sum_v w_v S_v / (1 + sum_v w_v).

    Scores are (rows, s, c), and `present` (rows, s). Small weights add the scores up, which suits
    weak views; large ones average them. The gain g and the weights minimise the squared error.
    """

    gain: Tensor
    weights: Tensor
    influence: Tensor
    """(s,), summing to 1: each weight times the size of its scores, which are flat if useless."""

    def fit(self, scores: Tensor, present: Tensor, targets: Tensor) -> Tensor:
        """Fit to held-out scores, and give their (rows, c) blend."""
        total = targets.square().sum().clamp(min=TINY)
        products = (scores @ scores.mT / total).double()
        matches = ((scores @ targets[..., None])[..., 0] / total).double()

        def error(logs: Tensor) -> Tensor:
            shares = _shares(logs[0].exp(), logs[1:].exp(), present)
            return (shares * ((products @ shares[..., None])[..., 0] - 2 * matches)).sum()

        bounds = [(0.0, 2.0)] + [(-7.0, 4.0)] * scores.shape[1]
        best = _minimise(error, bounds, scores.device).exp()
        gain, weights = best[0].clone(), best[1:].clone()
        sizes = products.diagonal(dim1=1, dim2=2).sum(0).float() / present.sum(0)
        influence = weights * sizes.sqrt() + TINY
        self.keep(gain=gain, weights=weights, influence=influence / influence.sum())
        return self(scores, present)

    def forward(self, scores: Tensor, present: Tensor) -> Tensor:
        return (_shares(self.gain, self.weights, present)[:, None] @ scores)[:, 0]


def _shares(gain: Tensor, weights: Tensor, present: Tensor) -> Tensor:
    weights = weights * present
    return gain * weights / (1 + weights.sum(1, keepdim=True))


class Calibration(Part):
    """Estimates p, which may leave [0, 1], to probabilities, keeping their order.

    sigmoid(a L(p) + b) for labels and softmax(a L(p)) for classes, where L is a logit that stays
    finite: L(p) = asinh(p / 0.05) - asinh((1 - p) / 0.05).
    """

    line: Tensor

    def __init__(self, exclusive: bool) -> None:
        super().__init__()
        self.exclusive = exclusive

    def fit(self, estimates: Tensor, labels: Tensor, known: Tensor) -> None:
        logits, labels = _finite_logit(estimates).double(), labels.double()

        def error(line: Tensor) -> Tensor:
            scaled = line[0].exp() * logits + line[1]
            if self.exclusive:
                return functional.cross_entropy(scaled, labels)
            return functional.binary_cross_entropy_with_logits(scaled, labels, known.double())

        self.keep(line=_minimise(error, [(-3.0, 0.9), (-3.0, 3.0)], estimates.device))

    def forward(self, estimates: Tensor) -> Tensor:
        scaled = self.line[0].exp() * _finite_logit(estimates) + self.line[1]
        return scaled.softmax(1) if self.exclusive else scaled.sigmoid()


def _finite_logit(p: Tensor) -> Tensor:
    return (p / LOGIT_MARGIN).asinh() - ((1 - p) / LOGIT_MARGIN).asinh()


def _minimise(
    error: Callable[[Tensor], Tensor], bounds: list[tuple[float, float]], device: torch.device
) -> Tensor:
    """The best point within the bounds, searched from 0."""
    from scipy.optimize import minimize

    @torch.enable_grad()
    def with_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(at, device=device, requires_grad=True)
        value = error(point)
        return value.item(), torch.autograd.grad(value, point)[0].cpu().numpy()

    found = minimize(with_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds)
    return torch.tensor(found.x, dtype=torch.float32, device=device)
