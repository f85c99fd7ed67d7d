"""Missing view embeddings, drawn from a Gaussian fitted to soft-label neighbours."""

import math

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Fitting, Part, Settings
from mvplatform.nn import nearest


class ImputationSettings(Settings):
    """The `imputation` settings of SLC_CE."""

    k: PositiveInt = Field(
        10,
        description="The number of neighbours from which an absent view's embedding is estimated.",
    )
    draws: PositiveInt = Field(
        5, description="The number of random imputations that a prediction averages over."
    )
    soft_labels: bool = Field(
        True,
        description="Whether soft labels help to find the neighbours for imputation. If not, only "
        "embeddings are compared.",
    )
    embedding_weight: float = Field(
        0.5,
        gt=0,
        description="The weight of the embeddings, beside the soft labels, in the distance "
        "between neighbours.",
    )
    donors: PositiveInt = Field(
        4096,
        description="The largest number of rows in each view among which neighbours are searched. "
        "The limit keeps the time linear in the rows.",
    )


class Bank(Part):
    """The donors of one view: their embeddings in it, and the keys that they are found by."""

    keys: Tensor
    embeddings: Tensor

    def __init__(self, settings: ImputationSettings, view: int) -> None:
        super().__init__()
        self.settings, self.view = settings, view

    def prepare(self, fitting: Fitting) -> None:
        observed = fitting.data.observed
        rows = np.flatnonzero(observed[:, self.view] & (observed.sum(1) > 1))
        rows = fitting.context.rng("donors").permutation(rows)[: self.settings.donors]
        self.donors = fitting.data.take(rows)

    def refresh(self, embeddings: Tensor, logits: Tensor) -> None:
        """A donor is described by its other views, as the rows that it serves are."""
        others = self.donors.present.clone()
        others[:, self.view] = 0
        keys = self._keys(embeddings, logits, others)
        # The largest product of (q, 1) with (key, -|key|^2 / 2) is the smallest distance.
        keys = torch.cat([keys, keys.square().sum(1, keepdim=True) / -2], 1)
        self.keep(keys=keys, embeddings=embeddings[:, self.view].contiguous())

    def forward(self, embeddings: Tensor, logits: Tensor, present: Tensor) -> Tensor:
        """(rows, k, h): the embeddings of each row's nearest donors."""
        queries = functional.pad(self._keys(embeddings, logits, present), (0, 1), value=1.0)
        _, neighbours = nearest(self.keys, self.settings.k, queries)
        # In the bank's order, so that rounding cannot swap two neighbours' shares of a draw.
        return self.embeddings[neighbours.sort().values]

    def _keys(self, embeddings: Tensor, logits: Tensor, present: Tensor) -> Tensor:
        shares = functional.normalize(present, p=1)[..., None]
        key = self.settings.embedding_weight * functional.normalize((shares * embeddings).sum(1))
        if self.settings.soft_labels:
            key = torch.cat([(shares * logits.softmax(2)).sum(1), key], 1)
        return key


class Imputation(Part):
    """Fills absent views (Zhang and Tang 2025, Eqs. 9-11). With A the k centred neighbours,

        e = mu + A' eps / sqrt(k - 1),      eps ~ N(0, I_k)

    is an exact draw from their Gaussian, even where its covariance is singular. Training takes
    one fresh draw. Prediction takes several with fixed eps, and so is deterministic.
    """

    fixed_noise: Tensor

    def __init__(self, settings: ImputationSettings, views: int) -> None:
        super().__init__()
        self.banks = [Bank(settings, view) for view in range(views)]
        self.held = torch.nn.ModuleList(self.banks)
        noise = torch.randn(settings.draws, 1, settings.k)
        # Centred, or the few fixed draws would push every row the same way.
        self.keep(fixed_noise=noise - noise.mean(0))

    def forward(self, embeddings: Tensor, logits: Tensor, batch: Batch) -> Tensor:
        """(B, s, h) embeddings and (B, s, K) logits -> (draws, B, s, h) with no view absent."""
        draws = 1 if self.training else len(self.fixed_noise)
        filling = embeddings.new_zeros(draws, *embeddings.shape)
        with torch.no_grad():
            for view, bank in enumerate(self.banks):
                rows = batch.index(np.flatnonzero(~batch.observed[:, view]))
                if len(rows):
                    neighbours = bank(embeddings[rows], logits[rows], batch.present[rows])
                    filling[:, rows, view] = self._draw(neighbours)
        return embeddings + filling

    def _draw(self, neighbours: Tensor) -> Tensor:
        rows, k, _ = neighbours.shape
        mean = neighbours.mean(1)
        noise = mean.new_empty(1, rows, k).normal_() if self.training else self.fixed_noise[..., :k]
        spread = (noise[..., None] * (neighbours - mean[:, None])).sum(2)
        return mean + spread / math.sqrt(max(1, k - 1))
