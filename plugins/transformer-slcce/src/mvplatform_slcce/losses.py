"""The two consistency losses. Each contrasts two views only on rows that really have both."""

import math
from abc import abstractmethod

import torch
from pydantic import Field
from torch import Tensor

from mvplatform import Batch, Loss, Outputs
from mvplatform.nn import info_nce


class Consistency(Loss):
    """One term, on what each view says alone and on what SLC_CE's Transformer makes of it."""

    min_views = 2

    class Settings(Loss.Settings):
        temperature: float = Field(
            0.3,
            gt=0,
            description="The temperature of the contrast, by which cosine similarities are "
            "divided.",
        )
        before_attention: float = Field(
            1.0,
            ge=0,
            description="The weight of the term on each view's own output, before any Transformer "
            "layer.",
        )
        after_attention: float = Field(
            0.1,
            ge=0,
            description="The weight of the terms on the outputs of SLC_CE's Transformer. It has "
            "no effect in other models.",
        )

    @abstractmethod
    def term(self, per_view: Tensor, batch: Batch) -> Tensor: ...

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        factors = dict.fromkeys(self.needs, self.settings.before_attention)
        factors |= dict.fromkeys(self.optional_needs, self.settings.after_attention)
        terms = (
            factor * self.term(outputs[name], batch)
            for name, factor in factors.items()
            if factor and name in outputs
        )
        return sum(terms, batch.present.new_zeros(()))


class FeatureConsistency(Consistency):
    """Draws a sample's views together and other samples apart (Zhang and Tang 2025, Eqs. 12-14).

        L(e) = sum_{v < w} NCE(rows of e^v, rows of e^w)

    e is `view_embeddings`, (B, s, h), and in SLC_CE also the tokens of both Transformer layers.
    NCE is `mvplatform.nn.info_nce`.
    """

    name = "feature_consistency"
    needs = ("view_embeddings",)
    optional_needs = ("slcce.first_layer", "slcce.second_layer")

    def term(self, per_view: Tensor, batch: Batch) -> Tensor:
        total = per_view.new_zeros(())
        for v, w, rows in batch.pairs():
            first, second = (
                per_view[:, v].index_select(0, rows),
                per_view[:, w].index_select(0, rows),
            )
            total = total + info_nce(first, second, self.settings.temperature)
        return total


class LabelConsistency(Consistency):
    """Makes the views agree on clusters of balanced size (Zhang and Tang 2025, Eqs. 15-17).

        L(Q) = sum_{v < w} NCE(columns of Q^v, columns of Q^w) + balance sum_v KL(r^v || uniform)

    Q is the softmax of `view_logits`, (B, s, K), and in SLC_CE also the refined soft labels.
    r^v is the mean of the observed rows of Q^v.
    """

    name = "label_consistency"
    tasks = ("classification", "clustering")
    needs = ("view_logits",)
    optional_needs = ("slcce.refined_logits",)

    class Settings(Consistency.Settings):
        temperature: float = Field(
            1.0,
            gt=0,
            description="The temperature of the contrast, by which cosine similarities are "
            "divided.",
        )
        balance: float = Field(
            1.0, ge=0, description="The weight of the term that favours clusters of equal size."
        )

    def term(self, per_view: Tensor, batch: Batch) -> Tensor:
        views = per_view.softmax(2).unbind(1)
        total = per_view.new_zeros(())
        for v, w, rows in batch.pairs():
            total = total + info_nce(views[v][rows].T, views[w][rows].T, self.settings.temperature)
        for soft_labels, rows in zip(views, batch.positions, strict=True):
            if len(rows):
                sizes = soft_labels[rows].mean(0).clamp_min(torch.finfo(total.dtype).tiny)
                imbalance = math.log(len(sizes)) + sizes @ sizes.log()
                total = total + self.settings.balance * imbalance
        return total
