"""A vote of the nearest rows, which keeps the fine detail that landmarks smooth away."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import Dataset, Part
from mvplatform.nn import nearest
from mvplatform_kernel.blend import Blend, spread
from mvplatform_kernel.families.base import Family, Problem
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.kernel import Kernel
from mvplatform_kernel.targets import Targets

NEIGHBOURS = 24
SHARPNESSES = (1.0, 3.0, 8.0, 20.0)


class Vote(Part):
    """The mean of the neighbours' targets, weighted by softmax(sharpness * scaled similarity)."""

    points: Tensor
    height: Tensor
    """A constant last coordinate, with which the cosine also sees a difference in length."""
    values: Tensor
    weights: Tensor
    sharpness: Tensor

    def fit(self, points: Tensor, targets: Targets, judged: int) -> Tensor:
        self.keep(height=points.square().sum(1).mean().sqrt())
        self.keep(points=self._lifted(points), values=targets.values, weights=targets.weights)
        similarities, found = nearest(self.points, NEIGHBOURS + 1, self.points[:judged])
        units = torch.tensor(targets.units, device=points.device)
        others = units[found] != units[:judged, None]
        votes = torch.stack([self._vote(similarities, found, one, others) for one in SHARPNESSES])
        best = int(targets.take(torch.arange(judged).numpy()).error(votes).argmin())
        self.keep(sharpness=points.new_tensor(SHARPNESSES[best]))
        return votes[best]

    def forward(self, points: Tensor) -> Tensor:
        if not len(points):
            return self.values[:0]
        similarities, found = nearest(self.points, NEIGHBOURS, self._lifted(points))
        return self._vote(similarities, found, float(self.sharpness), found >= 0)

    def _lifted(self, points: Tensor) -> Tensor:
        return functional.normalize(torch.cat([points, self.height.expand(len(points), 1)], 1))

    def _vote(self, similarities: Tensor, found: Tensor, sharpness: float, used: Tensor) -> Tensor:
        above = (similarities - similarities[:, -1:]) * used
        shares = (sharpness * above / above.amax(1, keepdim=True).clamp(min=TINY)).exp()
        shares = functional.normalize(shares * used * self.weights[found], p=1)
        return functional.embedding_bag(found, self.values, mode="sum", per_sample_weights=shares)


class Neighbours(Family):
    """A `Vote` in each dense view, blended. It takes part only where the kernels are not exact."""

    def __init__(self, views: int) -> None:
        super().__init__(views)
        self.votes = nn.ModuleList(Vote() for _ in range(views))
        self.blend = Blend()

    def fit(self, problem: Problem) -> Tensor | None:
        data, (sample, targets) = problem.data, problem.sample
        if len(data) <= problem.settings.exact_rows:
            return None
        scores = {}
        for number, (view, kernel) in enumerate(zip(data.views, problem.kernels, strict=False)):
            vote, judged = self.votes[number], len(sample.views[number].rows)
            assert isinstance(vote, Vote)
            if judged and kernel.landmarks.ndim == 2:
                points = kernel.points(view.values)
                assert isinstance(points, Tensor)
                scores[number] = vote.fit(points, problem.targets.take(view.rows), judged)
        if not scores:
            return None
        return self.blend.fit(*spread(sample, scores), targets)

    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        scores = {
            number: vote(kernels[number].points(data.views[number].values))
            for number, vote in enumerate(self.votes)
            if hasattr(vote, "points")
        }
        return self.blend(*spread(data, scores))
