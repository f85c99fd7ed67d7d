"""Cox's partial likelihood, with Breslow's rule for equal times."""

import torch
from torch import Tensor

from mvplatform import Batch, Loss, Outputs


class RiskSets:
    """For each sample, those that were still followed at its time."""

    def __init__(self, times: Tensor, events: Tensor) -> None:
        earlier, self.order = (-times).sort(stable=True)
        self.events = events[self.order]
        self.first = torch.searchsorted(earlier, earlier)
        self.last = torch.searchsorted(earlier, earlier, right=True) - 1

    def loss(self, risks: Tensor) -> Tensor:
        """Minus the log partial likelihood of these (rows,) log hazard ratios."""
        risks = risks[self.order]
        return (self.events * (risks.logcumsumexp(0)[self.last] - risks)).sum()

    def derivatives(self, x: Tensor, risks: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient and the Hessian of `loss(x @ beta)` by beta, where `risks` is x @ beta."""
        x, hazards = x[self.order], (risks[self.order] - risks.max()).exp()
        totals = hazards.cumsum(0)[self.last].clamp_min(torch.finfo(x.dtype).tiny)
        expected = hazards * (self.events / totals).flip(0).cumsum(0).flip(0)[self.first]
        happened = self.events > 0
        means = (hazards[:, None] * x).cumsum_(0)[self.last[happened]] / totals[happened, None]
        return (expected - self.events) @ x, x.T @ (expected[:, None] * x) - means.T @ means


def cox_loss(logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """The mean over the events, from (rows, 1) risks and (rows, 2) times and events."""
    labelled = known[:, 0] > 0
    # With no event and the earliest time, an unlabelled row is in no event's risk set.
    times, events = torch.where(labelled, labels[:, 0], -1), labels[:, 1] * labelled
    return RiskSets(times, events).loss(logits[:, 0]) / events.sum().clamp_min(1)


class Cox(Loss):
    """The negative log partial likelihood of Cox (1972), computed within each batch.

    For risks r (B, 1), it is the mean over the events i of log sum_{j: t_j >= t_i} exp(r_j) - r_i,
    as in DeepSurv (Katzman et al. 2018).
    """

    name = "cox"
    needs = ("logits",)
    target_kinds = ("survival",)

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        return cox_loss(outputs["logits"], batch.labels, batch.known)
