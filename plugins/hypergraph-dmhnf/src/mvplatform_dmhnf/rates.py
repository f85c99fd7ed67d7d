"""How noisy the labels are, by maximum likelihood."""

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Targets

MAX_FITTED_ENTRIES = 1_000_000
_LABEL_SPREAD = 1.5
"""The prior deviation of a label's log-odds, which pulls rare labels together."""
_STEP = 30
"""A label's offset sees few entries; this scale evens the curvature for L-BFGS."""
_DOUBT = 20
"""The cost in nats of a unit of either noise rate, so that a few rows are taken as clean."""


def prior_and_rates(
    scores: Tensor, supports: list[Tensor], given: Targets
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit Pr(given) = b + (t - b) p, with p a logistic model of evidence that left the entry out.

    Entries that the evidence rules out reveal b, and those that it is sure of reveal t. Returns
    the (m, n) p, then b and t.
    """
    spread = scores.std(0, correction=0).clamp_min(1e-9)
    standard = scores / spread
    supports = [s / s.std(correction=0).clamp_min(1e-9) for s in supports]
    evidence = torch.stack([standard.asinh(), standard, scores / spread.mean(), *supports], -1)
    rows, columns = given.weights.nonzero().T
    stride = -(-len(rows) // MAX_FITTED_ENTRIES)
    sample = torch.randperm(len(rows), device=rows.device)[::stride].sort().values
    rows, columns = rows[sample], columns[sample]
    seen, said = evidence[rows, columns], given.values[rows, columns]

    rate = given.rates
    floor = rate.quantile(0.25).clamp_max(0.25)
    odds = (rate - 0.9 * floor).logit(1e-3)
    offsets = ((odds - odds.mean()) / _STEP).requires_grad_()
    weights = functional.pad(odds.mean()[None], (0, evidence.shape[-1] + 1)).requires_grad_()
    errors = (2 * torch.stack([floor, rate.new_tensor(0.1)])).logit().requires_grad_()

    def probability(x: Tensor, offset: Tensor) -> Tensor:
        return (weights[0] + offset * (1 + weights[1] * x[..., 0]) + x @ weights[2:]).sigmoid()

    def cost() -> Tensor:
        optimizer.zero_grad()
        false, missed = errors.sigmoid() / 2
        p = probability(seen, (offsets * _STEP).index_select(0, columns))
        q = (false + (1 - missed - false) * p).clamp(1e-7, 1 - 1e-7)
        misfit = functional.binary_cross_entropy(q, said, reduction="sum")
        # Laplace's correction. Without it b drifts down, to let the offsets fit the noise.
        slope = (1 - missed - false) * p * (1 - p)
        information = torch.zeros_like(rate).index_add(0, columns, slope.square() / (q * (1 - q)))
        freedom = (information * _LABEL_SPREAD**2).log1p().sum()
        size = (offsets * _STEP / _LABEL_SPREAD).square().sum() + weights[1:].square().sum()
        total = (misfit + (freedom + size) / 2 + _DOUBT * (false + missed)) / 1000
        total.backward()
        return total

    optimizer = torch.optim.LBFGS(
        [weights, offsets, errors], max_iter=40, line_search_fn="strong_wolfe"
    )
    optimizer.step(cost)
    false, missed = (errors.detach().sigmoid() / 2).clamp_min(1e-6)
    return probability(evidence, offsets * _STEP).detach().clamp(1e-6, 1 - 1e-6), false, 1 - missed
