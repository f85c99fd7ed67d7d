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
    """Encoders, a fuser, an optional graph and a head.

        e_v = MLP_v(x_v)                            (B, s, h)
        z   = fuser(e), smoothed on the graph       (B, h)
        logits = Linear(ReLU(z))                    (B, n)

    `view_logits` applies the same head to each e_v, and `reconstructions` decodes each e_v with a
    mirrored MLP; each is computed only if a loss needs it. Clustering runs k-means on z.
    """

    name = "network"
    target_kinds = None
    provides = ("view_embeddings", "embedding", "logits", "view_logits", "reconstructions")

    class Settings(GradientModel.Settings):
        hidden: list[PositiveInt] = Field([], description="The widths inside each encoder.")
        width: PositiveInt = Field(256, description="The width h of the embeddings.")
        batch_norm: bool = Field(False, description="Whether hidden layers are batch-normalised.")
        input_dropout: float = Field(0.2, ge=0, lt=1, description="Dropout on the features.")
        dropout: float = Field(0.4, ge=0, lt=1, description="Dropout on hidden layers and z.")
        graph: Spec[GraphBuilder] | None = default(None, "Builds one graph for each view.")
        retain: float = Field(0.5, ge=0, le=1, description="The share of z that is not smoothed.")
        fuser: Spec[Fuser] = default({"use": "masked_mean"}, "Merges the views.")
        train: Training = default({"lr": 5e-3, "weight_decay": 0.05}, "The optimiser.")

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
