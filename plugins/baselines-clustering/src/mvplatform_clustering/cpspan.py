"""CPSPAN: autoencoders whose codes are aligned on the rows that two views share."""

from itertools import combinations
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from mvplatform import (
    Batch,
    Fitting,
    Loss,
    Outputs,
    Shape,
    Spec,
    Stage,
    Training,
    Transform,
    default,
)
from mvplatform.nn import KMeansHead, kmeans
from mvplatform_clustering.blocks import DeepClustering, Donors, cosines, paired, total


class Cpspan(DeepClustering):
    """Cross-view partial sample and prototype alignment (Jin et al., CVPR 2023).

        z^v = f_v(x^v),    x^v ~ g_v(z^v),    absent z_i^v = z_j^v

    j is the fitted row with view v whose codes have the highest mean cosine with those of i, over
    the views that both have. k-means clusters the joined codes, (B, s h). It takes at most 100,000
    rows.
    """

    name = "cpspan"
    provides = ("view_embeddings", "reconstructions")

    class Settings(DeepClustering.Settings):
        transforms: list[Spec[Transform]] = default(["minmax"], "The authors' scaling.")
        hidden: list[PositiveInt] = Field([500, 500, 2000], description="The encoders' layers.")
        width: PositiveInt = Field(10, description="The width h of a view's code.")
        losses: list[Spec[Loss]] = default(
            [
                {"use": "reconstruction"},
                {"use": "cpspan_instances", "weight": 0.001},
                {"use": "cpspan_prototypes", "weight": 0.001},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {
                "batch_size": 256,
                "stages": [
                    {"name": "pretrain", "epochs": 200, "lr": 5e-4, "losses": ["reconstruction"]},
                    {"name": "align", "epochs": 50, "lr": 1e-4},
                ],
            },
            "The optimiser and its two stages.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.encoders, self.decoders = self.make_encoders(settings.width), self.make_decoders()
        self.donors = Donors(self.name)
        self.head = KMeansHead(len(shape.views) * settings.width, shape)

    def forward(self, batch: Batch) -> Outputs:
        own = self.encoders(batch.views)
        codes = batch.spread(own)
        if self.training:
            return {"view_embeddings": codes, "reconstructions": self.decoders(own)}
        embedding = self.donors(codes, codes, batch).flatten(1)
        return {"view_embeddings": codes, "embedding": embedding, "logits": self.head(embedding)}

    def settle(self, fitting: Fitting) -> None:
        codes = self.evaluate(fitting.data, "view_embeddings")["view_embeddings"]
        self.donors.hold(codes, codes, fitting.data.present)


class InstanceAlignment(Loss):
    """sum_{v < w} mean_i (1 - cos(z_i^v, z_i^w))^2, over the rows that have both views.

    z is (B, s, h). Source: Jin et al., CVPR 2023.
    """

    name = "cpspan_instances"
    needs = ("view_embeddings",)
    min_views = 2

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        pairs = paired(outputs["view_embeddings"], batch)
        return total(((1 - torch.cosine_similarity(*z)).square().mean() for z in pairs), batch)


class PrototypeAlignment(Loss):
    """CPSPAN's alignment of whole views (Jin et al., CVPR 2023), summed over pairs v < w.

        columns:  mean_ab (1 - cos(column a of Z^v, column b of Z^w))^2,  on the rows with both
        centres:  |C^v - M C^w|^2

    Z^v is (rows, h). C^v holds the batch's mean code in each of view v's k-means clusters, and M
    is the best matching of two views' clusters. Both are found anew before each epoch.
    """

    name = "cpspan_prototypes"
    needs = ("view_embeddings",)
    min_views = 2

    class Settings(Loss.Settings):
        form: Literal["columns", "centres"] = Field(
            "columns", description="The authors' code aligns columns, and their paper centres."
        )

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        self.counts = any(name.startswith(self.name) for name in stage.losses)

    def begin_epoch(self, epoch: int, fitting: Fitting) -> None:
        if self.settings.form == "columns" or not self.counts:
            return
        codes, rng = fitting.outputs()["view_embeddings"], fitting.context.rng(f"centres{epoch}")
        self.members = codes.new_zeros(*codes.shape[:2], self.shape.outputs)
        centres = []
        for v, rows in enumerate(fitting.data.positions):
            centres.append(kmeans(codes[rows, v], min(self.shape.outputs, len(rows)), rng, 1))
            self.members[rows, v, torch.cdist(codes[rows, v], centres[v]).argmin(1)] = 1
        self.matches = {
            (v, w): linear_sum_assignment(torch.cdist(centres[v], centres[w]).square().cpu())
            for v, w in combinations(range(len(centres)), 2)
        }

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        codes = outputs["view_embeddings"]
        if self.settings.form == "columns":
            pairs = paired(codes, batch)
            return total(((1 - cosines(a.T, b.T)).square().mean() for a, b in pairs), batch)
        members = self.members[batch.rows]
        seen = members.any(0)
        centres = torch.einsum("bsk,bsh->skh", functional.normalize(members, p=1, dim=0), codes)
        terms = []
        for (v, w), match in self.matches.items():
            first, second = map(batch.index, match)
            gaps = (centres[v, first] - centres[w, second]).square().sum(1)
            terms.append((gaps * seen[v, first] * seen[w, second]).sum())
        return total(terms, batch)
