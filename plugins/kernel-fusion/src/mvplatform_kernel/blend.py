"""The weights of the views and of the families, which are fitted to held-out scores."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from mvplatform import Dataset, Part
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.minimum import minimise
from mvplatform_kernel.targets import Targets

EVENNESS = 3.0


class Blend(Part):
    """The weighted sum of the scores S_v that a row has: g sum_v w_v S_v / (1 + sum_v w_v).

    Scores are (rows, s, c), and `present` (rows, s). Small weights add the scores up, which suits
    weak views; large ones average them. The gain g and the weights minimise the squared error,
    with a prior that keeps the weights alike while the rows are few.
    """

    gain: Tensor
    weights: Tensor

    def fit(self, scores: Tensor, present: Tensor, targets: Targets) -> Tensor:
        """Fit to held-out scores, and give their (rows, c) blend."""
        values, count = targets.values, targets.independent
        weights = targets.weights / (values.square().sum(1) @ targets.weights).clamp(min=TINY)
        products = (scores @ scores.mT * weights[:, None, None]).double()
        matches = ((scores @ values[..., None])[..., 0] * weights[:, None]).double()

        def cost(logs: Tensor) -> Tensor:
            shares = _shares(logs[0].exp(), logs[1:].exp(), present)
            error = 1 + (shares * ((products @ shares[..., None])[..., 0] - 2 * matches)).sum()
            prior = (logs[1:] - logs[1:].mean()).square().sum() + logs[0].square()
            return (error + 1e-4).log() + 2 * prior / count

        bounds = [(0.0, 2.0)] + [(-7.0, 4.0)] * scores.shape[1]
        best = minimise(cost, bounds, scores.device).exp()
        self.keep(gain=best[0].clone(), weights=best[1:].clone())
        return self(scores, present)

    def of(self, ridges: Iterable[Any], data: Dataset) -> Tensor:
        """(rows, c): the blended scores of new rows, from the views whose ridge is fitted."""
        pairs = enumerate(zip(ridges, data.views, strict=True))
        scores = {number: ridge(view.values) for number, (ridge, view) in pairs if ridge.is_fitted}
        return self(*spread(data, scores))

    def forward(self, scores: Tensor, present: Tensor) -> Tensor:
        return (_shares(self.gain, self.weights, present)[:, None] @ scores)[:, 0]


def spread(data: Dataset, scores: Mapping[int, Tensor]) -> tuple[Tensor, Tensor]:
    """Some views' (observed, c) scores as (rows, s, c), and their (rows, s) presence."""
    first = next(iter(scores.values()))
    whole = first.new_zeros(len(data), len(scores), first.shape[1])
    for place, (number, values) in enumerate(scores.items()):
        whole[data.views[number].rows, place] = values
    return whole, torch.tensor(data.present[:, list(scores)]).to(first)


def _shares(gain: Tensor, weights: Tensor, present: Tensor) -> Tensor:
    weights = weights * present
    return gain * weights / (1 + weights.sum(1, keepdim=True))


def pooling_weights(scores: Tensor, targets: Targets) -> Tensor:
    """(families,): the shares with which held-out (families, rows, c) scores err least.

    A Dirichlet prior keeps them even while the rows are few.
    """
    errors = (scores - targets.values * targets.share) * targets.known
    errors = (errors * targets.weights.sqrt()[:, None]).flatten(1).double()
    products = errors @ errors.T
    # Labels are not independent, but many of them still tell more than one.
    evidence = targets.independent * max(1, scores.shape[2] / 10)

    def cost(logs: Tensor) -> Tensor:
        shares = logs.softmax(0)
        prior = EVENNESS * logs.log_softmax(0).sum()
        return (shares @ products @ shares + TINY).log() - 2 * prior / evidence

    return minimise(cost, [(-10.0, 10.0)] * len(scores), scores.device).softmax(0)
