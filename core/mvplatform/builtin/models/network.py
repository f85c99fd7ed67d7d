"""A model that is nothing but slots, so that a new method can be a recipe alone."""

from dataclasses import replace

from pydantic import Field, PositiveInt
from torch import nn

from mvplatform import (
    Batch,
    Fuser,
    GradientModel,
    GraphBuilder,
    Outputs,
    Shape,
    Spec,
    Training,
    default,
)
from mvplatform.nn import Dropout, KMeansHead, LabelHead, PerView, ViewGraphs, mlp


class Network(GradientModel):
    """A general neural network, made of encoders, a fuser, an optional graph and a head.

    An MLP encodes each view, and the fuser merges the results into one embedding, which the graph
    may smooth. A ReLU and a linear layer give the logits. In clustering, k-means on the embedding
    takes their place.

    Two more outputs are computed if a loss needs them. `view_logits` applies the same head to each
    view's embedding, and `reconstructions` decodes each with a mirrored MLP.
    """

    name = "network"
    target_kinds = None
    provides = ("view_embeddings", "embedding", "logits", "view_logits", "reconstructions")

    class Settings(GradientModel.Settings):
        hidden: list[PositiveInt] = Field(
            [], description="The widths of each encoder's hidden layers."
        )
        width: PositiveInt = Field(256, description="The width of the embeddings.")
        batch_norm: bool = Field(False, description="Whether hidden layers are batch-normalised.")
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
            None, "The graph builder that links similar rows in each view. `null` uses no graph."
        )
        retain: float = Field(
            0.5,
            ge=0,
            le=1,
            description="The share of a row's embedding that it keeps when the graph smooths it.",
        )
        fuser: Spec[Fuser] = default(
            {"use": "masked_mean"}, "The fuser that merges the views' embeddings."
        )
        train: Training = default(
            {"lr": 5e-3, "weight_decay": 0.05}, "The optimiser and its schedule."
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        shape = replace(shape, width=settings.width)
        super().__init__(settings, shape)
        widths = [[features, *settings.hidden, settings.width] for features in shape.views]
        norm, dropout = settings.batch_norm, settings.dropout
        self.encoders = PerView(mlp(w, norm, dropout, settings.input_dropout) for w in widths)
        self.fuser = settings.fuser.build(shape)
        self.graphs = settings.graph and ViewGraphs(settings.graph.build(), len(shape.views))
        self.smooth = self.graphs and self.graphs.layer(settings.retain)
        self.clusters = None if shape.rules.supervised else KMeansHead(shape.width, shape)
        if self.clusters is None or self.needed & {"logits", "view_logits"}:
            self.head = nn.Sequential(nn.ReLU(), Dropout(dropout), LabelHead(shape.width, shape))
        if "reconstructions" in self.needed:
            self.decoders = PerView(mlp(w[::-1], norm) for w in widths)

    def forward(self, batch: Batch) -> Outputs:
        codes = self.encoders(batch.views)
        views = batch.spread(codes)
        embedding = self.fuser(views, batch.present)
        if self.smooth:
            embedding = self.smooth(embedding, batch)
        outputs = {"view_embeddings": views, "embedding": embedding}
        if self.clusters and not self.training:
            outputs["logits"] = self.clusters(embedding)
        elif hasattr(self, "head"):
            outputs["logits"] = self.head(embedding)
        if "view_logits" in self.needed:
            outputs["view_logits"] = batch.spread([self.head(code) for code in codes])
        if "reconstructions" in self.needed and self.training:
            outputs["reconstructions"] = self.decoders(codes)
        return outputs
