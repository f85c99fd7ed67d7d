"""The noise filters: estimated in two steps, then frozen."""

from typing import NamedTuple

import torch
from torch import Tensor

from mvplatform import Targets
from mvplatform_dmhnf.label_graphs import LabelGraph
from mvplatform_dmhnf.rates import prior_and_rates


class Filter(NamedTuple):
    """From true to given labels: phi(p)_j = 1 - (1 - b) (1 - T_jj p_j) exp(-sum_i!=j T_ji p_i).

    It is p itself for T = I and b = 0, and to first order the paper's T p.
    """

    background: Tensor
    """b: the rate of false positives."""
    kept: Tensor
    """T_jj, which all labels share."""
    confusion: Tensor
    """(n, n): T_ji, with a zero diagonal. It is a small term, so it may be held in bfloat16."""

    def __call__(self, p: Tensor) -> Tensor:
        confused = (p.to(self.confusion) @ self.confusion.T).to(p)
        silent = (torch.log1p(-self.background) - confused).exp()
        return (1 - silent * (1 - self.kept * p)).clamp(1e-6, 1 - 1e-6)

    @property
    def matrix(self) -> Tensor:
        return self.confusion.to(self.kept) + self.kept * torch.eye(len(self.confusion)).to(
            self.kept
        )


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
    return Filter(background, (recall - background) / (1 - background), confusion), cleaned


def _confusion(prior: Tensor, local: Tensor, labels: Tensor) -> Tensor:
    """C_ji: label j's local rate among label i's anchors, the rows surest to have i."""
    counts = (labels.sum(0) / 4).clamp_min(5).clamp_max(len(prior)).long()
    surest = prior.topk(int(counts.max()), 0).indices
    within = torch.arange(len(surest), device=prior.device)[:, None] < counts
    anchors = torch.zeros_like(prior).scatter_(0, surest, within / counts)
    rates = (local.T @ anchors).fill_diagonal_(0)
    return rates / rates.sum(0).clamp_min(1)
