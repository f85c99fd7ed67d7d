"""The noise filters: estimated in two steps, then frozen."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform_dmhnf.label_graphs import LabelGraph

MAX_FITTED_ENTRIES = 2_000_000
_LABEL_SPREAD = 1.5
"""The prior deviation of a label's log-odds, which pulls rare labels together."""
_STEP = 30
"""A label's offset sees few entries; this scale evens the curvature for L-BFGS."""
_DOUBT = 20
"""The cost in nats of a unit of either noise rate, so that a few rows are taken as clean."""


class Filter(NamedTuple):
    """From true to given labels: phi(p)_j = 1 - (1 - b) (1 - T_jj p_j) exp(-sum_i!=j T_ji p_i).

    It is p itself for T = I and b = 0, and to first order the paper's T p.
    """

    background: Tensor
    """b: the rate of false positives."""
    kept: Tensor
    """T_jj, which all labels share."""
    confusion: Tensor
    """(n, n): T_ji, with a zero diagonal."""

    def __call__(self, p: Tensor) -> Tensor:
        silent = (p @ -self.confusion.T + torch.log1p(-self.background)).exp()
        return (1 - silent * (1 - self.kept * p)).clamp(1e-6, 1 - 1e-6)

    @property
    def matrix(self) -> Tensor:
        return self.confusion + self.kept * torch.eye(len(self.confusion)).to(self.confusion)


def estimate(
    scores: Tensor, graphs: list[LabelGraph], given: Targets, kappa: float
) -> tuple[Filter, Tensor]:
    """The filter, and the (m, n) probability that each entry is truly positive.

    Step 1 finds how likely each label is before it is looked at. Step 2 reads T from that.
    """
    labels, known = given
    prior, background, recall = prior_and_rates(scores, [graph.support for graph in graphs], given)
    if_true = prior * torch.where(labels > 0, recall, 1 - recall)
    if_false = (1 - prior) * torch.where(labels > 0, background, 1 - background)
    cleaned = torch.where(known > 0, if_true / (if_true + if_false), prior)
    local = torch.stack(
        [g.walk.propagate(labels) / g.walk.propagate(known).clamp_min(1e-6) for g in graphs]
    ).mean(0)
    confusion = kappa * _confusion(prior, (local - background).clamp_min(0), labels)
    return Estimate(
        Filter(background, (recall - background) / (1 - background), confusion), cleaned
    )


def _prior_and_rates(
    scores: Tensor, supports: list[Tensor], labels: Tensor, known: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit Pr(given) = b + (t - b) p, with p a logistic model of evidence that left the entry out.

    Entries that the evidence rules out reveal b, and those that it is sure of reveal t.
    """
    spread = scores.std(0, correction=0).clamp_min(1e-9)
    standard = scores / spread
    supports = [s / s.std(correction=0).clamp_min(1e-9) for s in supports]
    evidence = torch.stack([standard.asinh(), standard, scores / spread.mean(), *supports], -1)
    rows, columns = known.nonzero().T
    stride = -(-len(rows) // MAX_FITTED_ENTRIES)
    sample = torch.randperm(len(rows), device=rows.device)[::stride].sort().values
    rows, columns = rows[sample], columns[sample]
    seen, given = evidence[rows, columns], labels[rows, columns]

    rate = (labels.sum(0) + 0.5) / (known.sum(0) + 1)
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
        misfit = functional.binary_cross_entropy(q, given, reduction="sum")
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


def _confusion(prior: Tensor, local: Tensor, labels: Tensor) -> Tensor:
    """C_ji: label j's local rate among label i's anchors, the rows surest to have i."""
    counts = (labels.sum(0) / 4).clamp_min(5).clamp_max(len(prior)).long()
    surest = prior.topk(int(counts.max()), 0).indices
    within = torch.arange(len(surest), device=prior.device)[:, None] < counts
    anchors = torch.zeros_like(prior).scatter_(0, surest, within / counts)
    rates = (local.T @ anchors).fill_diagonal_(0)
    return rates / rates.sum(0).clamp_min(1)
