"""At prediction, the training labels vote: first by a row's neighbours, then by its label set."""

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Fitting, Part, Stage
from mvplatform.nn import GraphLayer

MAX_LABEL_SETS = 4096
_PRIOR_WEIGHT = 0.02


class Vote(Part):
    """A weighted mean of the training targets Y, which the noise filters may have cleaned.

    An entry counts by its weight W, and the mean is shrunk a little to the overall rates.
    """

    rates: Tensor

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        if stage.epochs.start == 0 and fitting.targets:
            values, weights = fitting.targets
            self.keep(rates=fitting.targets.rates)
            self.collect(values * weights, weights)

    def collect(self, positive: Tensor, cast: Tensor) -> None:
        raise NotImplementedError

    def count(self, positive: Tensor, cast: Tensor) -> Tensor:
        return (positive + _PRIOR_WEIGHT * self.rates) / (cast + _PRIOR_WEIGHT)


class NeighbourVote(Vote):
    """S (W * Y) / S W: the (B, n) label rates around each row on the fused hypergraph."""

    def __init__(self, smooth: GraphLayer) -> None:
        super().__init__()
        self.smooth = smooth

    def collect(self, positive: Tensor, cast: Tensor) -> None:
        self.smooth.hold(torch.cat([positive, cast], 1))

    def forward(self, batch: Batch) -> Tensor:
        if self not in batch.memo:
            batch.memo[self] = self.count(*self.smooth.spread(batch).chunk(2, 1))
        return batch.memo[self]


class LabelSetVote(Vote):
    """A row's prediction p spawns a hyperedge of the training rows whose label sets resemble it.

    Row j's membership is softmax_j( cos(f(p), f(Y_j)) / temperature ), with f(x) = sqrt(x) -
    sqrt(rates). That links rows which share no view, and adds the labels that go with p.
    """

    ballots: Tensor

    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature

    def collect(self, positive: Tensor, cast: Tensor) -> None:
        voters = cast.any(1).nonzero()[:, 0]
        voters = voters[torch.randperm(len(voters), device=voters.device)[:MAX_LABEL_SETS]]
        self.keep(ballots=torch.stack([positive[voters], cast[voters]]))

    def forward(self, p: Tensor) -> Tensor:
        positive, cast = self.ballots
        usual = self.rates.sqrt()
        label_sets = functional.normalize((positive * cast).sqrt() - cast * usual)
        asked = (functional.normalize(p.sqrt() - usual) / self.temperature).split(MAX_LABEL_SETS)
        ballots = torch.cat([positive, cast], 1)
        votes = [(block @ label_sets.T).softmax(1) @ ballots for block in asked]
        return self.count(*torch.cat(votes).chunk(2, 1))
