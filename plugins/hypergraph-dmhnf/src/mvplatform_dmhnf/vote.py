"""The label space as one more view of the fused hypergraph."""

import torch
from torch import Tensor

from mvplatform import Batch, Fitting, Part
from mvplatform.nn import GraphLayer

_PRIOR_WEIGHT = 0.02


class LabelVote(Part):
    """S (W * Y) / S W: the (B, n) label rates around each row, shrunk a little to the overall ones.

    Y and its weights W are the training targets, which the noise filters may have cleaned.
    """

    rates: Tensor

    def __init__(self, smooth: GraphLayer) -> None:
        super().__init__()
        self.smooth = smooth

    def begin_epoch(self, epoch: int, fitting: Fitting) -> None:
        if epoch == 0 and fitting.targets:
            values, weights = fitting.targets
            self.keep(rates=fitting.targets.rates)
            self.smooth.keep(fitted_input=torch.cat([values * weights, weights], 1))

    def forward(self, batch: Batch) -> Tensor:
        if self not in batch.memo:
            ballots = self.smooth.fitted_input
            own = ballots if batch.fitted else ballots.new_zeros(len(batch), ballots.shape[1])
            positive, cast = self.smooth(own, batch).chunk(2, 1)
            batch.memo[self] = (positive + _PRIOR_WEIGHT * self.rates) / (cast + _PRIOR_WEIGHT)
        return batch.memo[self]
