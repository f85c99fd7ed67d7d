"""COMPLETER's two cross-view losses, on the codes z = softmax(view_embeddings)."""

from abc import abstractmethod
from itertools import permutations
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import Batch, Loss, Outputs, Shape
from mvplatform.nn import mlp

Scheme = Literal["pairwise", "complete_graph", "core_view"]


class PairLoss(Loss):
    """A term for each pair of views, on the rows that have both.

    The terms are averaged, unless the model gives one of DCP's schemes as `completer.scheme`.
    """

    needs = ("view_embeddings",)
    optional_needs = ("completer.scheme",)
    min_views = 2

    @abstractmethod
    def term(self, v: int, w: int, first: Tensor, second: Tensor, scheme: Scheme) -> Tensor: ...

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        scheme: Scheme = outputs.get("completer.scheme", "pairwise")
        codes = outputs["view_embeddings"].softmax(2).unbind(1)
        terms = [
            self.term(v, w, codes[v].index_select(0, rows), codes[w].index_select(0, rows), scheme)
            for v, w, rows in batch.pairs()
            if v == 0 or scheme != "core_view"
        ]
        if not terms:
            return batch.present.new_zeros(())
        return torch.stack(terms).sum() / (len(codes) if scheme == "complete_graph" else len(terms))


class MutualInformation(PairLoss):
    """Maximises the entropy and mutual information of the views' codes (Lin et al., CVPR 2021).

        P = (J + J') / sum(J + J'),     J = sum_i z_i^v z_i^w',     p_a = sum_b P_ab
        L_vw = - sum_ab P_ab log( P_ab / (p_a p_b)^(alpha + 1) )

    z is (B, s, h) and P is (h, h). DCP's schemes weigh every pair but the first by 0.1.
    """

    name = "mutual_information"

    class Settings(Loss.Settings):
        alpha: float = Field(
            9.0,
            ge=0,
            description="The weight of each code's entropy, relative to the mutual information.",
        )

    def term(self, v: int, w: int, first: Tensor, second: Tensor, scheme: Scheme) -> Tensor:
        joint = first.T @ second
        joint = (joint + joint.T) / (2 * len(first))
        floor = torch.finfo(torch.float64).eps
        marginal = joint.sum(1).clamp_min(floor).log()
        joint = joint.clamp_min(floor)
        surprise = (self.settings.alpha + 1) * (marginal + marginal[:, None]) - joint.log()
        return (joint * surprise).sum() * (1.0 if scheme == "pairwise" or w == 1 else 0.1)


class DualPrediction(PairLoss):
    """Trains networks that predict each view's code from another's (Lin et al., CVPR 2021).

        L_vw = MSE(G_vw(z^v), z^w) + MSE(G_wv(z^w), z^v)

    z is (B, s, h), and G ends in a softmax. No gradient is stopped.
    """

    name = "dual_prediction"

    class Settings(Loss.Settings):
        hidden: list[PositiveInt] = Field(
            [128, 256, 128, 256, 128], description="The widths of each predictor's hidden layers."
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        widths = [shape.width, *settings.hidden, shape.width]
        pairs = permutations(range(len(shape.views)), 2)
        self.predictors = nn.ModuleDict({f"{v}_{w}": mlp(widths, norm=True) for v, w in pairs})

    def lend(self) -> Outputs:
        return {"completer.predict": self.predict}

    def predict(self, source: int, target: int, codes: Tensor) -> Tensor:
        """(rows, h): the target view's codes, from those of the source view."""
        return self.predictors[f"{source}_{target}"](codes).softmax(1)

    def term(self, v: int, w: int, first: Tensor, second: Tensor, scheme: Scheme) -> Tensor:
        there = nn.functional.mse_loss(self.predict(v, w, first), second)
        return there + nn.functional.mse_loss(self.predict(w, v, second), first)
