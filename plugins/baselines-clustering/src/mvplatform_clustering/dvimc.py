"""DVIMC: a variational autoencoder of all views, whose prior is a mixture of the clusters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import (
    Batch,
    Fitting,
    Fuser,
    Loss,
    Outputs,
    Part,
    Shape,
    Spec,
    Stage,
    Training,
    UserError,
    default,
)
from mvplatform.nn import Gaussian, kmeans
from mvplatform_clustering.blocks import DeepClustering, total

FLOOR = 1e-6
"""The smallest variance, and the smallest weight in the mixture."""


class Dvimc(DeepClustering):
    """Deep variational incomplete multi-view clustering (Xu et al., AAAI 2024).

        q_v = N(mu^v, var^v) = f_v(x^v),    q = the product of a row's q_v,    x^v ~ g_v(z), z ~ q

    The prior is a mixture sum_k pi_k p_k, which k-means starts once the autoencoders are trained.
    A row's cluster is argmax_k pi_k p_k(mu), where mu, (B, h), is the mean of q.
    """

    name = "dvimc"
    min_views = 1
    provides = (
        *("view_embeddings", "embedding", "reconstructions"),
        *("dvimc.experts", "dvimc.posterior", "dvimc.decoded", "dvimc.prior"),
    )

    class Settings(DeepClustering.Settings):
        hidden: list[PositiveInt] = Field([500, 500, 2000], description="The encoders' layers.")
        width: PositiveInt = Field(10, description="The width h of the code.")
        fuser: Spec[Fuser] = default(
            {"use": "dvimc_product"}, "Merges the views' means and log variances, side by side."
        )
        prior_rate: PositiveFloat = Field(
            100.0, description="The prior's learning rate, as a multiple of the networks'."
        )
        losses: list[Spec[Loss]] = default(
            ["reconstruction", "dvimc_elbo", {"use": "dvimc_coherence", "weight": 20.0}],
            "The terms of the objective.",
        )
        train: Training = default(
            {
                "batch_size": 256,
                "stages": [
                    {"name": "pretrain", "epochs": 200, "lr": 1e-3, "losses": ["reconstruction"]},
                    {
                        "name": "cluster",
                        "epochs": 300,
                        "lr": 5e-4,
                        "lr_decay": 0.9895,  # A tenth less in every ten epochs.
                        "clip": 10.0,
                        "losses": ["dvimc_elbo", "dvimc_coherence"],
                    },
                ],
            },
            "The optimiser and its two stages.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.encoders, self.decoders = self.make_encoders(2 * settings.width), self.make_decoders()
        self.fuser = settings.fuser.build(replace(shape, width=2 * settings.width))
        self.prior, self.started = Mixture(shape.outputs, settings.width), False

    def forward(self, batch: Batch) -> Outputs:
        experts = Gaussian.softplus(self.encoders.encode(batch), FLOOR)
        posterior = Gaussian(*self.fuser(torch.cat(experts, 2), batch.present).chunk(2, 1))
        outputs = {"view_embeddings": experts.mean, "embedding": posterior.mean}
        if not self.training:
            return outputs | {"logits": self.prior(posterior.mean)}
        if "reconstructions" in self.wanted:
            own = [experts.mean[rows, v] for v, rows in enumerate(batch.positions)]
            outputs["reconstructions"] = self.decoders(own)
        if "dvimc.decoded" in self.wanted:
            code = posterior.sample()
            outputs["dvimc.decoded"] = self.decoders([code[rows] for rows in batch.positions])
        gaussians = {"dvimc.experts": experts, "dvimc.posterior": posterior}
        return outputs | gaussians | {"dvimc.prior": self.prior}

    def rate_factors(self) -> dict[str, float]:
        return {"prior": self.settings.prior_rate}

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        super().begin_stage(stage, fitting)
        if "dvimc.prior" in self.wanted:
            self._start_prior(fitting)

    def finish(self, fitting: Fitting) -> None:
        self._start_prior(fitting)  # Where no loss trained the prior, k-means gives the clusters.

    def _start_prior(self, fitting: Fitting) -> None:
        """k-means on the views' mean code: of the complete rows, if there are ten a cluster."""
        if self.started:
            return
        data, clusters = fitting.data, self.shape.outputs
        codes = fitting.outputs()["view_embeddings"].sum(1) / data.present.sum(1, keepdim=True)
        if len(complete := np.flatnonzero(data.observed.all(1))) >= 10 * clusters:
            codes = codes[data.index(complete)]
        self.prior.means.copy_(kmeans(codes, clusters, fitting.context.rng("kmeans")))
        self.started = True


class Mixture(Part):
    """K diagonal Gaussians p_k with weights pi_k."""

    def __init__(self, clusters: int, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.full((clusters,), 1 / clusters))
        self.means = nn.Parameter(torch.zeros(clusters, width))
        self.variances = nn.Parameter(torch.ones(clusters, width))

    @property
    def components(self) -> Gaussian:
        return Gaussian(self.means, self.variances.log())

    def forward(self, codes: Tensor) -> Tensor:
        """(B, K): log pi_k p_k(z), less a constant."""
        return self.weights.log() + self.components.log_density(codes[:, None])

    def after_step(self, fitting: Fitting) -> None:
        self.variances.clamp_(min=FLOOR)
        self.weights.clamp_(min=FLOOR).div_(self.weights.sum())


class GaussianProduct(Fuser):
    """The product of the views' Gaussians, in each dimension (Xu et al., AAAI 2024):

        1 / var = sum_v w_v / var_v,        mu = var sum_v w_v mu_v / var_v

    Of each embedding, (B, s, h), and of the result, (B, h), the first half is the mean and the
    second the log variance.
    """

    name = "dvimc_product"

    def __init__(self, settings: Fuser.Settings, shape: Shape) -> None:
        if shape.width % 2:
            raise UserError(f"The fuser {self.name!r} needs an even width, and got {shape.width}.")
        super().__init__(settings, shape)

    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        return torch.cat(Gaussian(*embeddings.chunk(2, 2)).product(weights), 1)


class EvidenceBound(Loss):
    """Minus the evidence lower bound under a mixture prior (Xu et al., AAAI 2024). For each row:

        sum_v W_v |x^v - g_v(z)|^2 + sum_k gamma_k [ KL(q || p_k) + log(gamma_k / pi_k) ]

    gamma, (B, K), is the mixture's posterior at a second draw from q.
    """

    name = "dvimc_elbo"
    tasks = ("clustering",)
    needs = ("dvimc.posterior", "dvimc.decoded", "dvimc.prior")

    class Settings(Loss.Settings):
        likelihood: Literal["gaussian", "bernoulli"] = Field(
            "gaussian", description="Squared error, or cross-entropy for pixels from 0 to 1."
        )

    def prepare(self, fitting: Fitting) -> None:
        for view, x in zip(fitting.dataset.views, fitting.data.views, strict=True):
            if self.settings.likelihood == "bernoulli" and (x - 0.5).abs().max() > 0.5001:
                raise UserError(
                    f"The bernoulli likelihood needs features from 0 to 1, and the view "
                    f"{view.name!r} has others. Use the transform `minmax`."
                )

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        posterior, decoded, prior = (outputs[name] for name in self.needs)
        error = _ERRORS[self.settings.likelihood]
        pairs = zip(decoded, batch.views, strict=True)
        errors = total((error(rebuilt, x, reduction="sum") for rebuilt, x in pairs), batch)
        log_gamma = prior(posterior.sample()).log_softmax(1)
        divergences = posterior.against_many().divergence(prior.components)
        costs = divergences + log_gamma - prior.weights.log()
        return (errors + (log_gamma.exp() * costs).sum()) / len(batch)


class Coherence(Loss):
    """The mean, over rows and then over a row's views, of KL(q || q_v) (Xu et al., AAAI 2024).

    The fused Gaussian q is (B, h), and the views' own are (B, s, h).
    """

    name = "dvimc_coherence"
    tasks = ("clustering",)
    needs = ("dvimc.posterior", "dvimc.experts")

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        divergences = outputs["dvimc.posterior"].against_many().divergence(outputs["dvimc.experts"])
        return (divergences * functional.normalize(batch.present, p=1)).sum(1).mean()


_ERRORS: dict[str, Callable[..., Tensor]] = {
    "gaussian": functional.mse_loss,
    "bernoulli": functional.binary_cross_entropy_with_logits,
}
