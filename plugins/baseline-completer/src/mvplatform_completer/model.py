"""COMPLETER: an autoencoder for each view, recovery of absent codes, and k-means."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import (
    Batch,
    Fitting,
    GradientModel,
    Loss,
    Outputs,
    Shape,
    Spec,
    Training,
    Transform,
    UserError,
    default,
)
from mvplatform.nn import BatchNorm, KMeansHead, PerView, linked_views, mlp
from mvplatform_completer.losses import Scheme
from mvplatform_completer.recovery import recover


class Completer(GradientModel):
    """Clustering by contrastive prediction (Lin et al., CVPR 2021; as DCP, TPAMI 2022).

        z^v = softmax(f_v(x^v)),    x^v ~ g_v(z^v),    absent z^w = mean_v G_vw(z^v)

    k-means clusters the joined codes, (B, s h). The predictors G belong to the loss
    `dual_prediction`; without it, an absent code is the mean of the row's other codes.
    """

    name = "completer"
    tasks = ("clustering",)
    min_views = 2
    provides = ("view_embeddings", "reconstructions", "completer.scheme")
    global_outputs = ("completer.scheme",)
    borrows = ("completer.predict",)
    links: Tensor

    class Settings(GradientModel.Settings):
        transforms: list[Spec[Transform]] = default(
            ["minmax"],
            "The feature transforms. They should leave no negative values, because the decoders "
            "end in a ReLU.",
        )
        hidden: list[PositiveInt] = Field(
            [256, 256, 256], description="The widths of each encoder's hidden layers."
        )
        width: PositiveInt | None = Field(
            None,
            description="The width of each view's code. By default it is twice the number of "
            "clusters, and at least 32.",
        )
        scheme: Scheme = Field(
            "pairwise",
            description="How more than two views are paired. `pairwise` trains on every row with "
            "two views or more. DCP's `complete_graph` and `core_view` train only on complete "
            "rows.",
        )
        losses: list[Spec[Loss]] = default(
            [
                {"use": "mutual_information"},
                {"use": "reconstruction", "weight": 0.1},
                {"use": "dual_prediction", "weight": 0.1, "start": 20},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {"epochs": 100, "batch_size": 256, "lr": 3e-4}, "The optimiser and its schedule."
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        shape = replace(shape, width=settings.width or max(32, 2 * shape.outputs))
        super().__init__(settings, shape)
        stacks = [[features, *settings.hidden, shape.width] for features in shape.views]
        self.encoders = PerView(mlp(widths, norm=True) for widths in stacks)
        self.decoders = PerView(
            nn.Sequential(
                nn.Softmax(1), mlp(widths[::-1], norm=True), BatchNorm(widths[0]), nn.ReLU()
            )
            for widths in stacks
        )
        self.head = KMeansHead(len(stacks) * shape.width, shape)

    def forward(self, batch: Batch) -> Outputs:
        own = self.encoders(batch.views)
        outputs = {"view_embeddings": batch.spread(own), "completer.scheme": self.settings.scheme}
        if self.training:
            return outputs | {"reconstructions": self.decoders(own)}
        codes = outputs["view_embeddings"].softmax(2)
        predict = self.borrow("completer.predict") or _unchanged
        embedding = recover(codes, batch, self.links.cpu().numpy(), predict).flatten(1)
        return outputs | {"embedding": embedding, "logits": self.head(embedding)}

    def trains_on(self, observed: np.ndarray) -> np.ndarray:
        return observed.sum(1) >= (2 if self.settings.scheme == "pairwise" else observed.shape[1])

    def prepare(self, fitting: Fitting) -> None:
        scheme = self.settings.scheme
        if scheme != "pairwise" and (complete := self.trains_on(fitting.data.observed).sum()) < 2:
            raise UserError(
                f"The scheme {scheme!r} trains on complete samples, and the data has {complete}. "
                "The scheme 'pairwise' needs none."
            )
        links = torch.tensor(linked_views(fitting.dataset, self.name), device=self.device)
        if scheme == "core_view":
            links[1:, 1:] = False
        self.keep(links=links)


def _unchanged(source: int, target: int, codes: Tensor) -> Tensor:
    return codes
