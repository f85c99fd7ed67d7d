"""VITAL: contrast of variational codes, whose positives a second stage widens."""

import math

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Fitting, Loss, Outputs, Shape, Spec, Training, Transform, default
from mvplatform.nn import Gaussian, KMeansHead
from mvplatform_clustering.blocks import DeepClustering, Donors, cosines, mean, paired, total
from mvplatform_clustering.limits import QuadraticLoss

_TINY = 1e-12


class Vital(DeepClustering):
    """Variational contrastive learning (He et al., ACM MM 2024), adapted to missing views.

        N(mu^v, var^v) = f_v(x^v),    h^v = unit(mu^v) + unit(sqrt(var^v)),    absent h_i^v = h_j^v

    j is the fitted row whose mu^v has the highest mean cosine with the means of i's views. k-means
    clusters the joined h^v, (B, s h). Rows with one view are not trained on. It takes at most
    100,000 rows.
    """

    name = "vital"
    provides = ("view_embeddings", "reconstructions", "vital.gaussians")
    paired_only = True

    class Settings(DeepClustering.Settings):
        transforms: list[Spec[Transform]] = default(
            ["minmax"], "The decoders end in a sigmoid, so features should lie from 0 to 1."
        )
        hidden: list[PositiveInt] = Field([1024, 1024, 1024], description="The encoders' layers.")
        width: PositiveInt = Field(128, description="The width h of a view's code.")
        dropout: float = Field(0.2, ge=0, lt=1, description="Dropout in the encoders.")
        losses: list[Spec[Loss]] = default(
            ["vital_intra", "vital_inter", "vital_rectified"], "The terms of the objective."
        )
        train: Training = default(
            {
                "batch_size": 512,
                "stages": [
                    {
                        "name": "align",
                        "epochs": 100,
                        "lr": 2e-3,
                        "losses": ["vital_intra", "vital_inter"],
                    },
                    {
                        "name": "rectify",
                        "epochs": 10,
                        "lr": 1e-4,
                        "losses": ["vital_intra", "vital_rectified"],
                    },
                ],
            },
            "The optimiser and its two stages.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.encoders = self.make_encoders(2 * settings.width, norm=True, dropout=settings.dropout)
        self.decoders = self.make_decoders()
        self.donors = CrossViewDonors(self.name)
        self.head = KMeansHead(len(shape.views) * settings.width, shape)

    def forward(self, batch: Batch) -> Outputs:
        own = [Gaussian(*x.chunk(2, 1)) for x in self.encoders(batch.views)]
        means = batch.spread([q.mean for q in own])
        if self.training:
            rebuilt = [x.sigmoid() for x in self.decoders([q.sample() for q in own])]
            return {"view_embeddings": means, "reconstructions": rebuilt, "vital.gaussians": own}
        unit = functional.normalize
        codes = batch.spread([unit(q.mean) + unit(q.deviation) for q in own])
        embedding = self.donors(means, codes, batch).flatten(1)
        outputs = {"view_embeddings": means, "vital.codes": codes, "embedding": embedding}
        return outputs | {"logits": self.head(embedding)}

    def settle(self, fitting: Fitting) -> None:
        found = self.evaluate(fitting.data, "view_embeddings", "vital.codes")
        self.donors.hold(found["view_embeddings"], found["vital.codes"], fitting.data.present)


class CrossViewDonors(Donors):
    """Contrast puts all views in one space, so a donor needs no view in common with the row."""

    def closeness(self, keys: Tensor, present: Tensor, donors: Tensor, view: int) -> Tensor:
        return keys.sum(1) @ self.keys[donors, view].T


class _Contrast(QuadraticLoss):
    class Settings(Loss.Settings):
        temperature: PositiveFloat = Field(0.4, description="The temperature of the contrast.")

    def log_p(self, first: Tensor, second: Tensor) -> Tensor:
        return (cosines(first, second) / self.settings.temperature).log_softmax(1)


class IntraView(_Contrast):
    """VITAL's variational bound, whose reconstruction is contrastive (He et al., ACM MM 2024):

        L = sum_v [ - mean_i log softmax_j( cos(xhat_i^v, x_j^v) / temperature )_i
                    + divergence mean_i KL( N(mu_i^v, var_i^v) || N(0, I) ) / h ]

    Each term is on the view's observed rows, and mu^v is (observed, h).
    """

    name = "vital_intra"
    tasks = ("clustering",)
    needs = ("reconstructions", "vital.gaussians")
    min_views = 2

    class Settings(_Contrast.Settings):
        divergence: float = Field(1.0, ge=0, description="The weight of the KL divergence.")

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        zero, terms = batch.present.new_zeros(()), []
        for x, rebuilt, q in zip(batch.views, *(outputs[n] for n in self.needs), strict=True):
            if len(x):
                divergence = q.divergence(Gaussian(zero, zero)).mean() / self.shape.width
                terms.append(self.settings.divergence * divergence)
                terms.append(-self.log_p(rebuilt, x).diagonal().mean())
        return total(terms, batch)


class InterView(_Contrast):
    """A contrast of two views that trusts unlikely positives less (He et al., ACM MM 2024):

        l_vw = - mean_i p_ii^a log p_ii,        p_ij = softmax_j( cos(z_i^v, z_j^w) / temperature )
        L = mean_{v < w} (l_vw + l_wv)

    z is (B, s, h), and each pair of views is on the rows that have both.
    """

    name = "vital_inter"
    needs = ("view_embeddings",)
    min_views = 2

    class Settings(_Contrast.Settings):
        power: float = Field(0.1, ge=0, description="The exponent a. 0 gives the cross-entropy.")

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        pairs = paired(outputs["view_embeddings"], batch)
        terms = [self.term(self.log_p(a, b)) + self.term(self.log_p(b, a)) for a, b in pairs]
        return mean(terms, batch)

    def term(self, log_p: Tensor) -> Tensor:
        own = log_p.diagonal()
        return -((self.settings.power * own).exp() * own).mean()


class Rectified(InterView):
    """`vital_inter` over more positives E than a row's own partner (He et al., ACM MM 2024):

        l_vw = - mean_{(i, j) in E} p_ij^a_ij log p_ij

    Two Gaussians are fitted to the (B, B) values -log p_ij. The surest members of the lower one
    join E, and a_ij is their posterior, scaled over E to run from 0 to `power`.
    """

    name = "vital_rectified"

    def term(self, log_p: Tensor) -> Tensor:
        positive, sureness = positives(-log_p.detach())
        terms = (self.settings.power * sureness * log_p).exp() * log_p
        return -(terms * positive).sum() / positive.sum()


def positives(losses: Tensor) -> tuple[Tensor, Tensor]:
    """E as a (B, B) mask, and the posterior of the lower Gaussian, scaled over E to [0, 1]."""
    y = (losses - losses.min()) / (losses.max() - losses.min()).clamp_min(_TINY)
    ranked, order = y.flatten().sort()
    lower, gap = _two_gaussians(ranked)
    # The candidates up to their gap-quantile, with no shape that depends on the values.
    candidate = lower > 0.5
    sure = candidate & (candidate.cumsum(0) - 1 <= gap * (candidate.sum() - 1))
    posterior = torch.empty_like(lower).scatter_(0, order, lower).view_as(y)
    positive = (posterior > 0.5) & (y > 0) & (y <= (ranked * sure).max())
    positive |= torch.eye(len(y), dtype=torch.bool, device=y.device)
    low, high = posterior.where(positive, 1).min(), posterior.where(positive, 0).max()
    return positive, torch.where(high > low, (posterior - low) / (high - low), 1).clamp(0, 1)


def _two_gaussians(y: Tensor) -> tuple[Tensor, Tensor]:
    """EM on sorted values: each one's posterior of the lower Gaussian, and the gap of the means."""
    quarter = max(1, len(y) // 4)
    variances, means = torch.var_mean(torch.stack([y[:quarter], y[-quarter:]]), 1, correction=0)
    state = torch.stack([torch.full_like(means, 0.5), means, variances + 5e-4])

    def log_joint(weights: Tensor, means: Tensor, variances: Tensor) -> Tensor:
        return weights.log() - ((y - means).square() / variances + variances.log()) / 2

    likelihood, done = y.new_full((), -math.inf), y.new_zeros((), dtype=torch.bool)
    for _ in range(10):
        joint = log_joint(*state[..., None])
        shares, before, likelihood = joint.softmax(0), likelihood, joint.logsumexp(0).mean()
        sizes = shares.sum(1) + _TINY
        means = shares @ y / sizes
        variances = (shares * (y - means[:, None]).square()).sum(1) / sizes + 5e-4
        # Stopping early would wait for a GPU, so there a finished fit stands still instead.
        state = torch.where(done, state, torch.stack([sizes / len(y), means, variances]))
        done = done | ((likelihood - before).abs() < 0.01)
        if done.is_cpu and done:
            break
    shares, (first, second) = log_joint(*state[..., None]).softmax(0), state[1]
    return torch.where(first <= second, shares[0], shares[1]), (second - first).abs()
