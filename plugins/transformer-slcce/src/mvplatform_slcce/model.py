"""SLC_CE: encoders, soft-label imputation and the interaction Transformer, put together."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import (
    Batch,
    Fitting,
    Fuser,
    GradientModel,
    Loss,
    Outputs,
    Shape,
    Spec,
    Stage,
    Training,
    Transform,
    default,
)
from mvplatform.nn import PerView, kmeans, linked_views, mlp
from mvplatform_slcce.encoder import Encoder
from mvplatform_slcce.imputation import Imputation, ImputationSettings
from mvplatform_slcce.interaction import Interaction, InteractionSettings
from mvplatform_slcce.losses import Consistency

KMEANS_ROWS = 20_000


class SLCCE(GradientModel):
    """Clusters with a Transformer, and imputes missing views (SLC_CE, Zhang and Tang 2025).

        e^v = f_v(x^v)                          q^v = softmax_k(e^v . c_k / sqrt(h))
        absent e^v ~ the Gaussian of its neighbours in soft-label space
        h, c'' = interaction(e, c)              Q^v = softmax_k(h^v . c''_k / sqrt(h))

    e and h are (B, s, h), the cluster tokens c are (K, h), and q and Q are (B, s, K). A row's
    scores are the mean of Q over its views and over the draws.
    """

    name = "slcce"
    tasks = ("clustering",)
    min_views = 2
    provides = (
        *("view_embeddings", "view_logits", "embedding", "logits", "reconstructions"),
        *("slcce.first_layer", "slcce.second_layer", "slcce.refined_logits"),
    )

    class Settings(GradientModel.Settings):
        transforms: list[Spec[Transform]] = default(
            ["standardize", {"use": "pca", "dims": 64, "whiten": 0.5}],
            "The feature transforms. Half whitening lets weak directions rise above the training "
            "noise.",
        )
        hidden: list[PositiveInt] = Field(
            [256, 256, 256], description="The widths of each encoder's hidden layers."
        )
        decoder: list[PositiveInt] = Field(
            [64], description="The widths of each decoder's hidden layers."
        )
        width: PositiveInt = Field(
            32, description="The width of the embeddings and of the Transformer's tokens."
        )
        normalize: bool = Field(
            True,
            description="Whether the encoders use batch normalisation and scale all embeddings to "
            "the same length.",
        )
        noise: float = Field(
            0.6,
            ge=0,
            description="The strength of the Gaussian noise that is added to the input in "
            "training, relative to the view's standard deviation.",
        )
        warm_up: float = Field(
            0.85,
            ge=0,
            lt=1,
            description="The share of the epochs in which the encoders train without the "
            "Transformer.",
        )
        cluster_start: Literal["kmeans", "random"] = Field(
            "kmeans",
            description="How the cluster tokens start: `kmeans` places them after the warm-up, "
            "and `random` keeps those that were drawn at first.",
        )
        consistency: bool = Field(
            True,
            description="Whether the two consistency losses are used. Without them, only the "
            "autoencoders train.",
        )
        imputation: ImputationSettings = default({}, "The settings for filling in absent views.")
        interaction: InteractionSettings = default(
            {}, "The settings of the four Transformer blocks."
        )
        fuser: Spec[Fuser] = default(
            {"use": "adaptive"},
            "The fuser that merges the view tokens after the first Transformer layer.",
        )
        losses: list[Spec[Loss]] = default(
            ["reconstruction", "feature_consistency", "label_consistency"],
            "The terms of the objective.",
        )
        train: Training = default(
            {"epochs": 100, "batch_size": 512, "lr": 2e-3, "schedule": "cosine"},
            "The optimiser and its schedule.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        shape = replace(shape, width=settings.width)
        super().__init__(settings.model_copy(update={"losses": _losses(settings)}), shape)
        self.encoders = PerView(
            Encoder(view, [size, *settings.hidden, shape.width], settings.noise, settings.normalize)
            for view, size in enumerate(shape.views)
        )
        decoders = (mlp([shape.width, *settings.decoder, size]) for size in shape.views)
        self.decoders = PerView(decoders) if "reconstructions" in self.needed else None
        self.cluster_tokens = nn.Parameter(torch.randn(shape.outputs, settings.width))
        self.imputation = Imputation(settings.imputation, len(shape.views))
        self.interaction = Interaction(settings.interaction, settings.fuser.build(shape))
        self.warming_up = False

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterable[str]:
        yield from super().conflicts(settings.model_copy(update={"losses": _losses(settings)}))
        if settings.width % (heads := settings.interaction.heads):
            yield f"interaction.heads ({heads}) must divide the width ({settings.width})."

    def forward(self, batch: Batch) -> Outputs:
        own = self.encoders(batch.views)
        embeddings = batch.spread(own)
        logits = _match(embeddings, self.cluster_tokens)
        outputs: Outputs = {"view_embeddings": embeddings, "view_logits": logits}
        if self.training and self.decoders:
            outputs["reconstructions"] = self.decoders(own)
        if self.warming_up:
            mean = embeddings.sum(1) / batch.present.sum(1, keepdim=True)
            return outputs | {"embedding": mean, "logits": _match(mean, self.cluster_tokens)}
        draws = [self._refine(tokens) for tokens in self.imputation(embeddings, logits, batch)]
        outputs |= {name: torch.stack([d[name] for d in draws]).mean(0) for name in draws[0]}
        outputs["logits"] = outputs.pop("scores").clamp_min(torch.finfo(logits.dtype).tiny).log()
        return outputs

    def _refine(self, tokens: Tensor) -> Outputs:
        refined = self.interaction(tokens, self.cluster_tokens)
        logits = _match(refined.second_layer, refined.clusters)
        return {
            "slcce.first_layer": refined.first_layer,
            "slcce.second_layer": refined.second_layer,
            "slcce.refined_logits": logits,
            "embedding": refined.fused,
            "scores": logits.softmax(2).mean(1),
        }

    @property
    def first_epoch(self) -> int:
        """The warm-up is a stage of its own, which ends here."""
        return int(self.settings.warm_up * self.settings.train.epochs)

    def prepare(self, fitting: Fitting) -> None:
        linked_views(fitting.dataset, self.name)

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        self.warming_up = stage.epochs.start < self.first_epoch
        if stage.epochs.start == self.first_epoch and self.settings.cluster_start == "kmeans":
            self._place_clusters(fitting)

    def begin_epoch(self, epoch: int, fitting: Fitting) -> None:
        if not self.warming_up:
            self.settle(fitting)

    def settle(self, fitting: Fitting) -> None:
        for bank in self.imputation.banks:
            embeddings = self._encode(bank.donors)
            bank.refresh(embeddings, _match(embeddings, self.cluster_tokens))

    def _encode(self, batch: Batch) -> Tensor:
        return self.encoders.eval().encode(batch)

    def _place_clusters(self, fitting: Fitting) -> None:
        rng = fitting.context.rng("kmeans")
        sample = fitting.data.take(rng.permutation(len(fitting.data))[:KMEANS_ROWS])
        points = functional.normalize(self._encode(sample).sum(1))
        centres = functional.normalize(kmeans(points, self.shape.outputs, rng))
        self.cluster_tokens.copy_(centres * math.sqrt(self.shape.width))


def _match(tokens: Tensor, clusters: Tensor) -> Tensor:
    return tokens @ clusters.mT / math.sqrt(tokens.shape[-1])


def _losses(settings: SLCCE.Settings) -> list[Spec[Loss]]:
    return [
        loss
        for loss in settings.losses
        if settings.consistency or not issubclass(loss.component, Consistency)
    ]
