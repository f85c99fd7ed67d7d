"""The network."""

from dataclasses import replace
from functools import partial
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import (
    Batch,
    Fitting,
    Fuser,
    GradientModel,
    GraphBuilder,
    Loss,
    Outputs,
    Shape,
    Spec,
    Training,
    Transform,
    default,
)
from mvplatform.nn import BatchNorm, Dropout, GraphLayer, LabelHead, PerView, ViewGraphs, mlp
from mvplatform_dmhnf.hypergraph import resemblance
from mvplatform_dmhnf.vote import LabelSetVote, NeighbourVote


class Dmhnf(GradientModel):
    """A hypergraph network for missing views and noisy labels (DMHNF, IJCAI 2025), reconstructed.

        E_q = ReLU(BatchNorm(MLP_q(X_q)))                          (B, s, h)
        Z   = ReLU( ((1 - retain) S U + retain U) Theta )          (B, h)
        p   = sigmoid(Linear(Z))                                   (B, n)

    S is the fused walk on the views' hypergraphs. In the `joint` variant U fuses all E_q. In
    `view_by_view`, layer q fuses the last layer's Z with E_q, and its S fuses hypergraphs 1 to q.
    A prediction then mixes p with two votes of the training labels.
    """

    name = "dmhnf"
    tasks = ("multilabel",)
    provides = ("view_embeddings", "embedding", "logits")

    class Settings(GradientModel.Settings):
        transforms: list[Spec[Transform]] = default(
            ["standardize", {"use": "pca", "whiten": 0.5}],
            "The feature transforms that are applied to each view.",
        )
        variant: Literal["joint", "view_by_view"] = Field(
            "joint",
            description="`joint` fuses all views before the first hypergraph layer. "
            "`view_by_view` adds one view in each layer, as the paper does.",
        )
        layers: PositiveInt = Field(
            1, description="The number of hypergraph layers in the `joint` variant."
        )
        hidden: list[PositiveInt] = Field(
            [], description="The widths of each encoder's hidden layers."
        )
        width: PositiveInt = Field(256, description="The width of the embeddings.")
        batch_norm: bool = Field(
            True, description="Whether each view's embedding is batch-normalised."
        )
        input_dropout: float = Field(
            0.2, ge=0, lt=1, description="The dropout rate on the input features."
        )
        dropout: float = Field(
            0.4,
            ge=0,
            lt=1,
            description="The dropout rate on the hidden layers and before the head.",
        )
        graph: Spec[GraphBuilder] | None = default(
            {"use": "knn_hypergraph"},
            "The graph builder that links similar rows in each view. `null` turns off the "
            "smoothing and the neighbours' vote.",
        )
        retain: float = Field(
            0.3,
            ge=0,
            le=1,
            description="The share of a row's embedding that it keeps when the graph smooths it.",
        )
        vote: float = Field(
            0.5,
            ge=0,
            lt=1,
            description="The weight in a prediction of the vote from a row's neighbours among the "
            "training samples.",
        )
        label_vote: float = Field(
            0.0,
            ge=0,
            lt=1,
            description="The weight of the vote from training samples with similar label sets.",
        )
        label_temperature: float = Field(
            0.05,
            gt=0,
            description="The temperature of the vote from similar label sets. A lower value "
            "favours the closest sets.",
        )
        compare_on: Literal["shared_rows", "all_rows"] = Field(
            "shared_rows",
            description="A view's weight depends on how much its random walk resembles the first "
            "view's. They are compared on the `shared_rows` that have both views, or on "
            "`all_rows`.",
        )
        fuser: Spec[Fuser] = default(
            {"use": "masked_mean"}, "The fuser that merges the views' embeddings."
        )
        losses: list[Spec[Loss]] = default(
            [
                {"use": "filtered_bce"},
                {"use": "structure_discrepancy", "weight": 0.001},
                {"use": "filter_agreement", "weight": 0.1},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {
                "epochs": 100,
                "lr": 1e-2,
                "schedule": "cosine",
                "weight_decay": 0.05,
                "patience": 45,
                "validate_every": 5,
            },
            "The optimiser and its schedule.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        shape = replace(shape, width=settings.width)
        super().__init__(settings, shape)
        views, width = len(shape.views), settings.width
        self.encoders = PerView(_encoder(features, settings) for features in shape.views)
        joint = settings.variant == "joint"
        self.fuser = settings.fuser.build(shape if joint else replace(shape, views=(width, width)))
        self.graphs = ViewGraphs(settings.graph.build(), views) if settings.graph else None
        weighting = partial(resemblance, shared_rows=settings.compare_on == "shared_rows")

        def smooth(retain: float, seen: int) -> GraphLayer | None:
            return self.graphs.layer(retain, seen, weighting) if self.graphs else None

        self.layers = nn.ModuleList(
            Convolution(smooth(settings.retain, seen), width)
            for seen in ([views] * settings.layers if joint else range(1, views + 1))
        )
        self.head = nn.Sequential(Dropout(settings.dropout), LabelHead(width, shape))
        walk = smooth(0, views)
        self.vote = NeighbourVote(walk) if walk and settings.vote else None
        self.label_vote = LabelSetVote(settings.label_temperature) if settings.label_vote else None

    def prepare(self, fitting: Fitting) -> None:
        self._transductive = fitting.context.unlabelled is not None

    def forward(self, batch: Batch) -> Outputs:
        own, outputs = self.encoders(batch.views), {}
        if "view_embeddings" in self.needed or not batch.fitted:
            outputs["view_embeddings"] = batch.spread(own)
        if self.settings.variant == "joint":
            z = self.fuser.fuse_observed(own, batch)
            for layer in self.layers:
                z = layer(z, batch)
        else:
            z = self._view_by_view(batch.spread(own), batch)
        logits = self.head(z)
        # An inductive fit passes its training rows through only to refresh the graph layers.
        if not self.training and (not batch.fitted or self._transductive):
            logits = self._with_votes(logits, batch)
        return outputs | {"embedding": z, "logits": logits}

    def _with_votes(self, logits: Tensor, batch: Batch) -> Tensor:
        p = logits.sigmoid()
        if self.vote:
            p = p.lerp(self.vote(batch), self.settings.vote)
        if self.label_vote:
            p = p.lerp(self.label_vote(p), self.settings.label_vote)
        return p.logit(1e-7) if self.vote or self.label_vote else logits

    def _view_by_view(self, views: Tensor, batch: Batch) -> Tensor:
        z, seen = torch.zeros_like(views[:, 0]), torch.zeros_like(batch.present[:, 0])
        for layer, view, present in zip(self.layers, views.unbind(1), batch.present.T, strict=True):
            u = self.fuser(torch.stack([z, view], 1), torch.stack([seen, present], 1))
            seen = seen + present
            z = layer(u, batch) * seen.clamp_max(1)[:, None]
        return z


def _encoder(features: int, settings: Dmhnf.Settings) -> nn.Module:
    widths = [features, *settings.hidden, settings.width]
    norm = BatchNorm(settings.width) if settings.batch_norm else nn.Identity()
    layers = mlp(widths, False, settings.dropout, settings.input_dropout)
    return nn.Sequential(layers, norm, nn.ReLU(inplace=True))


class Convolution(nn.Module):
    """The hypergraph layer of Feng et al. (2019): ReLU(smooth(U) Theta)."""

    def __init__(self, smooth: nn.Module | None, width: int) -> None:
        super().__init__()
        self.smooth, self.theta = smooth, nn.Linear(width, width)

    def forward(self, u: Tensor, batch: Batch) -> Tensor:
        return self.theta(self.smooth(u, batch) if self.smooth else u).relu()
