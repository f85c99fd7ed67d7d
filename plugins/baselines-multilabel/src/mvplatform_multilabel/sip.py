"""The SIP model."""

from dataclasses import replace
from typing import Any

import torch
from pydantic import Field, PositiveInt
from torch import nn

from mvplatform import Batch, Fuser, GradientModel, Loss, Outputs, Shape, Spec, Training, default
from mvplatform.nn import PerView
from mvplatform_multilabel.gaussians import blocks


class SIP(GradientModel):
    """Views as Gaussian experts on one latent vector, which is drawn to its labels' prototypes.

    A block is a linear layer, batch normalisation and GELU. For a view of d features:

        e_v      = shared(encoder_v(x_v))       blocks d -> 1024 -> 512, then 512 -> 1024 -> 512
        z        = fuser(e_1, ..., e_s)         by default a product of Gaussian experts
        xhat_v   = decoder_v(z)                 a block 512 -> 512, then a linear layer to d
        logit_j  = w_j . z + u_j . c_j + b_j    c_j is the prototype of label j

    The prototypes belong to the loss `label_prototypes`; without it, their term is left out. Only
    observed rows are encoded and decoded. `view_embeddings` is (B, s, h) and `embedding` (B, h).

    Source: Liu, Xu, Wen, Liu, Huang and Xu, ICML 2024. The defaults are the authors' for Corel5k.
    """

    name = "sip"
    tasks = ("multilabel",)
    provides = ("view_embeddings", "embedding", "logits", "reconstructions")
    global_outputs = ("sip.prototypes",)
    borrows = ("sip.draw_prototypes",)

    class Settings(GradientModel.Settings):
        width: PositiveInt = Field(512, description="The width h of the latent vector.")
        hidden: list[PositiveInt] = Field(
            [1024], description="The hidden widths of each view's encoder and of the shared one."
        )
        fuser: Spec[Fuser] = default("gaussian_experts", "Merges the embeddings of a row's views.")
        losses: list[Spec[Loss]] = default(
            [
                {"use": "masked_bce"},
                {"use": "reconstruction", "rows": "batch"},
                {"use": "label_prototypes"},
                {"use": "expert_agreement"},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {"epochs": 200, "batch_size": 128, "patience": None}, "The optimiser and its schedule."
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        width, hidden = settings.width, settings.hidden
        super().__init__(settings, replace(shape, width=width))
        self.encoders = PerView(blocks([features, *hidden, width]) for features in shape.views)
        self.shared = blocks([width, *hidden, width])
        self.fuser = settings.fuser.build(self.shape)
        decoded = shape.views if "reconstructions" in self.needed else ()
        self.decoders = PerView(blocks([width, width]).append(nn.Linear(width, d)) for d in decoded)
        self.head = nn.Linear(width, shape.outputs)
        weights = [*self.head.parameters()]
        self.draw_prototypes = self.borrow("sip.draw_prototypes")
        if self.draw_prototypes:
            self.prototype_weights = nn.Parameter(torch.empty(shape.outputs, width))
            weights.append(self.prototype_weights)
        # As one linear unit on z and c_j side by side would start.
        for weight in weights:
            nn.init.uniform_(weight, -((2 * width) ** -0.5), (2 * width) ** -0.5)

    def forward(self, batch: Batch) -> Outputs:
        # One call for all views, so that the running statistics are those seen in training.
        shared = self.shared(torch.cat(self.encoders(batch.views)))
        per_view = batch.spread(list(shared.split([len(x) for x in batch.views])))
        latent = self.fuser(per_view, batch.present)
        outputs: Outputs = {"view_embeddings": per_view, "embedding": latent}
        logits = self.head(latent)
        if self.draw_prototypes:
            prototypes = outputs["sip.prototypes"] = self.draw_prototypes()
            logits = logits + (self.prototype_weights * prototypes).sum(1)
        if self.decoders and self.training:
            outputs["reconstructions"] = self.decoders([latent[at] for at in batch.positions])
        return outputs | {"logits": logits}
