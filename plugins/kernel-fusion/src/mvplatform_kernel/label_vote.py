"""A vote of the rows with similar scores, which ranks the unlikely labels."""

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Part
from mvplatform_kernel.ridge import BLOCK_ROWS
from mvplatform_kernel.targets import Targets

SHARPNESS = 11.0
OWN_LABELS = 0.3
RARITY = -0.35
MAX_VOTERS = 6000


class LabelVote(Part):
    """Each label's frequency among the training rows, weighted by exp(11 cos(S, S' + 0.3 T')).

    S' and T' are a voter's held-out scores and targets. A regression's scores near 0 are mostly
    noise, but a vote still tells a rare label from an impossible one. In the cosine, rare labels
    count for more.
    """

    scale: Tensor
    voters: Tensor
    labels: Tensor
    """(voters, 2 * labels): the weighted labels, then whether they are known."""

    def fit(self, scores: Tensor, frequencies: Tensor, targets: Targets) -> Tensor:
        """Give each row the vote of the other groups."""
        labels = torch.cat([targets.labels(frequencies), targets.known], 1)
        self.keep(scale=frequencies.clamp(min=1e-3) ** RARITY)
        voters = (scores + OWN_LABELS * targets.values)[:MAX_VOTERS]
        self.keep(voters=functional.normalize(voters * self.scale))
        self.keep(labels=(labels * targets.weights[:, None])[:MAX_VOTERS].clone())
        units = torch.tensor(targets.units, device=scores.device)
        blocks = zip(scores.split(BLOCK_ROWS), units.split(BLOCK_ROWS), strict=True)
        votes = [
            self._vote(x, frequencies, own[:, None] == units[:MAX_VOTERS]) for x, own in blocks
        ]
        return torch.cat(votes)

    def forward(self, scores: Tensor, frequencies: Tensor) -> Tensor:
        return torch.cat([self._vote(x, frequencies) for x in scores.split(BLOCK_ROWS)])

    def _vote(self, scores: Tensor, frequencies: Tensor, own: Tensor | None = None) -> Tensor:
        cosines = functional.normalize(scores * self.scale) @ self.voters.T
        cosines = cosines if own is None else cosines.masked_fill_(own, -2)
        weights = cosines.sub_(cosines.amax(1, keepdim=True)).mul_(SHARPNESS).exp_()
        yes, known = (weights @ self.labels).chunk(2, 1)
        return (yes + 0.05 * frequencies) / (known + 0.05) + 0.1 * frequencies.clamp(min=1e-3)
