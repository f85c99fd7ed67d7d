"""APADC: the views' codes are aligned in distribution, and no absent one is imputed."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from mvplatform import Batch, Fuser, Loss, Outputs, Shape, Spec, Training, Transform, default
from mvplatform.nn import BatchNorm, KMeansHead
from mvplatform_clustering.blocks import DeepClustering, total
from mvplatform_clustering.limits import QuadraticLoss

_FLOOR = 1e-16


class Apadc(DeepClustering):
    """Adaptive feature projection with distribution alignment (Xu et al., TIP 2023).

        z^v = softmax(f_v(x^v)),    x^v ~ g_v(z^v),    f = the mean of a row's observed z^v

    The codes are (B, s, h), and k-means clusters f, (B, h).
    """

    name = "apadc"
    provides = ("view_embeddings", "embedding", "reconstructions")

    class Settings(DeepClustering.Settings):
        transforms: list[Spec[Transform]] = default(
            ["minmax"], "The decoders end in a ReLU, so features should not be negative."
        )
        hidden: list[PositiveInt] = Field([1024, 1024, 1024], description="The encoders' layers.")
        width: PositiveInt = Field(16, description="The width h of a view's code.")
        fuser: Spec[Fuser] = default({"use": "masked_mean"}, "Merges the codes into f.")
        losses: list[Spec[Loss]] = default(
            [
                {"use": "apadc_information"},
                {"use": "apadc_discrepancy", "weight": 10.0},
                {"use": "reconstruction", "weight": 0.1},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {"epochs": 500, "batch_size": 512, "lr": 1e-4}, "The optimiser and its schedule."
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.encoders = self.make_encoders(settings.width, norm=True)
        self.decoders = self.make_decoders(lambda d: [BatchNorm(d), nn.ReLU()], norm=True)
        self.fuser = settings.fuser.build(self.shape)
        self.head = KMeansHead(settings.width, shape)

    def forward(self, batch: Batch) -> Outputs:
        own = self.encoders(batch.views)
        codes = [logits.softmax(1) for logits in own]
        embedding = self.fuser(batch.spread(codes), batch.present)
        outputs = {"view_embeddings": batch.spread(own), "embedding": embedding}
        if self.training:
            return outputs | {"reconstructions": self.decoders(codes)}
        return outputs | {"logits": self.head(embedding)}


class VarianceWeighted(Fuser):
    """z = sum_v w_v a_v e_v / sum_v w_v a_v, where a_v is the variance of all entries of view v.

    Embeddings are (B, s, h) and presence weights (B, s). In training a_v is the batch's, and
    otherwise its running mean. Source: Xu et al., TIP 2023.
    """

    name = "apadc_variance"
    variances: Tensor

    def __init__(self, settings: Fuser.Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.keep(variances=torch.ones(len(shape.views)))

    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        variances = self.variances
        if self.training:
            seen = (weights > 0).to(embeddings.dtype)
            shares = seen / seen.sum(0).clamp_min(1)
            means = (shares * embeddings.mean(2)).sum(0)
            variances = (shares * (embeddings - means[:, None]).square().mean(2)).sum(0)
            self.variances.lerp_(variances.detach(), 0.1 * seen.amax(0))
        weights = weights * (variances + _FLOOR)
        return (nn.functional.normalize(weights, p=1, eps=_FLOOR)[:, None] @ embeddings)[:, 0]


class CommonInformation(Loss):
    """Each view's code tells of the fused code Z and uses all its entries (Xu et al., TIP 2023):

        P = (J + J') / sum(J + J'),     J = Z^v' Z,     p_a = sum_b P_ab
        L = - sum_v sum_ab P_ab log( P_ab / (p_a p_b)^(alpha + 1) )

    Z^v = softmax(view_embeddings) is (rows, h), of the rows that have view v and another.
    """

    name = "apadc_information"
    needs = ("view_embeddings",)
    min_views = 2

    class Settings(Loss.Settings):
        alpha: float = Field(9.0, ge=0, description="The weight of each code's entropy.")
        fuser: Spec[Fuser] = default({"use": "apadc_variance"}, "Merges the codes into Z.")

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.fuser = settings.fuser.build(shape)

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        codes = outputs["view_embeddings"].softmax(2)
        fused = self.fuser(codes, batch.present * (batch.present.sum(1, keepdim=True) > 1))
        return total((self.term(codes[rows, v], fused[rows]) for v, rows in _joined(batch)), batch)

    def term(self, own: Tensor, fused: Tensor) -> Tensor:
        joint = own.T @ fused + fused.T @ own
        joint = (joint / joint.sum()).clamp_min(_FLOOR)
        marginal = joint.sum(1)
        # P is symmetric, so its two marginals have the same entropy.
        entropy = -(marginal * marginal.log()).sum()
        return -(joint * joint.log()).sum() - 2 * (self.settings.alpha + 1) * entropy


class MeanDiscrepancy(QuadraticLoss):
    """The maximum mean discrepancy of each view's codes from the mean codes (Xu et al., TIP 2023):

        L = sum_v mean_ij [ k(u_i, u_j) - 2 k(u_i, f_j) + k(f_i, f_j) ]
        k(x, y) = sum_t exp( -|x - y|^2 / (t b) )

    z = softmax(view_embeddings) is (B, s, h), and f_i is the mean of row i's observed codes. u_i is
    z_i^v if observed, else f_i. b is the mean squared distance among all u and f.
    """

    name = "apadc_discrepancy"
    needs = ("view_embeddings",)
    min_views = 2

    class Settings(Loss.Settings):
        bandwidths: list[PositiveFloat] = Field(
            [0.01, 1.0, 100.0], min_length=1, description="The kernels' widths t, relative to b."
        )

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        codes, present = outputs["view_embeddings"].softmax(2), batch.present[..., None]
        means = (codes * present).sum(1) / present.sum(1).clamp_min(1)
        filled = torch.where(present > 0, codes, means[:, None])
        terms = (self.term(filled[:, v], means, rows) for v, rows in _joined(batch))
        return total(terms, batch) / len(batch) ** 2

    def term(self, own: Tensor, means: Tensor, rows: Tensor) -> Tensor:
        """Only these rows have u_i != f_i. All others cancel."""
        variance, centre = torch.var_mean(torch.cat([own, means]).detach(), 0)
        points = (torch.cat([own[rows], means[rows]]) - centre) / (
            2 * variance.sum() + _FLOOR
        ).sqrt()
        lengths = points.square().sum(1)
        distances = torch.addmm(lengths + lengths[:, None], points, points.T, alpha=-2)
        signs = torch.cat([own.new_ones(len(rows)), -own.new_ones(len(rows))])
        kernels = ((distances / -t).exp() for t in self.settings.bandwidths)
        return torch.stack([signs @ kernel @ signs for kernel in kernels]).sum()


def _joined(batch: Batch) -> list[tuple[int, Tensor]]:
    """Each view, with the rows that have it and another, if there are two or more."""
    joined = batch.observed & (batch.observed.sum(1, keepdims=True) > 1)
    return [(v, batch.index(np.flatnonzero(x))) for v, x in enumerate(joined.T) if x.sum() > 1]
