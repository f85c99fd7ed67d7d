"""SIP's Gaussian layers, its product of experts, and the loss that makes the experts agree."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import Batch, Fuser, Loss, Outputs, Shape
from mvplatform.nn import BatchNorm, Gaussian

MIN_VARIANCE = 1e-5


class GaussianHead(nn.Module):
    """(..., h) -> a Gaussian with mean Linear(x) and variance softplus(Linear(x))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor) -> Gaussian:
        return Gaussian.softplus(self.linear(x), MIN_VARIANCE)


def blocks(widths: Sequence[int]) -> nn.Sequential:
    """A linear layer, batch normalisation and GELU, from each width to the next."""
    stacks = ((nn.Linear(a, b), BatchNorm(b), nn.GELU()) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for stack in stacks for layer in stack))


class GaussianExperts(Fuser):
    """Each view gives a Gaussian, and those of a row multiply with a standard normal prior.

    One head, which the views share, maps an embedding to (mu_v, var_v). With weights w_v:

        var = 1 / (1 + sum_v w_v / var_v),      mu = var sum_v w_v mu_v / var_v

    (B, s, h) -> (B, h): mu + sqrt(var / draws) noise in training, and mu otherwise. It publishes
    the Gaussians `sip.experts` (B, s, h) and `sip.posterior` (B, h).

    Source: Liu et al., SIP, ICML 2024.
    """

    name = "gaussian_experts"
    provides = ("sip.experts", "sip.posterior")

    class Settings(Fuser.Settings):
        draws: PositiveInt = Field(10, description="The number of draws averaged in training.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.head = GaussianHead(shape.width)

    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        experts = self.head(embeddings)
        posterior = experts.product(weights, prior=True)
        self.publish("sip.experts", experts)
        self.publish("sip.posterior", posterior)
        return posterior.sample(self.settings.draws) if self.training else posterior.mean


class ExpertAgreement(Loss):
    """The Kullback-Leibler divergence of a row's fused Gaussian from that of each of its views.

        kl = ( log(var_v / var) + (var + (mu - mu_v)^2) / var_v - 1 ) / 2

    The loss is the mean over the coordinates and the observed views. It reads `sip.experts` and
    `sip.posterior`, which the fuser `gaussian_experts` publishes.

    Source: Liu et al., SIP, ICML 2024.
    """

    name = "expert_agreement"
    needs = ("sip.experts", "sip.posterior")

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        experts = outputs["sip.experts"]
        divergences = outputs["sip.posterior"].against_many().divergence(experts)
        cells = batch.present.sum().clamp_min(1) * experts.mean.shape[2]
        return (batch.present * divergences).sum() / cells
