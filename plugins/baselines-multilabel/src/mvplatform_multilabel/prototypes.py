"""SIP's label prototypes."""

from typing import Any

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import Batch, Loss, Outputs, Shape
from mvplatform_multilabel.gaussians import GaussianHead, blocks
from mvplatform_multilabel.limits import check_labels


class LabelPrototypes(Loss):
    """Draws a row's embedding to the mean prototype of its known positive labels.

    A learned n x n matrix, which starts as the identity, passes through an encoder. Row j gives a
    Gaussian, and prototype c_j is a draw from it. With Y the known positives:

        cbar_i = sum_j Y_ij c_j / sum_j Y_ij,      loss = mean of (z_i - cbar_i)^2

    A row with no known positive is drawn to the origin, and one with no known label adds 0.
    Reads `embedding` (B, h). A model may borrow `sip.draw_prototypes`, and give the (n, h) draw
    that it used as `sip.prototypes`.

    Source: Liu et al., SIP, ICML 2024.
    """

    name = "label_prototypes"
    tasks = ("multilabel",)
    needs = ("embedding",)
    optional_needs = ("sip.prototypes",)

    class Settings(Loss.Settings):
        weight: float = Field(0.001, ge=0, description="Its factor in the total loss.")
        hidden: list[PositiveInt] = Field(
            [1024], description="The widths of the hidden layers of the labels' encoder."
        )
        draws: PositiveInt = Field(10, description="The number of draws averaged in training.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        check_labels(self.name, shape.outputs)
        super().__init__(settings, shape)
        self.labels = nn.Parameter(torch.eye(shape.outputs))
        self.encoder = blocks([shape.outputs, *settings.hidden, shape.width])
        self.head = GaussianHead(shape.width)

    def draw(self) -> Tensor:
        """(n, h): the prototypes."""
        gaussians = self.head(self.encoder(self.labels))
        return gaussians.sample(self.settings.draws) if self.training else gaussians.mean

    def lend(self) -> Outputs:
        return {"sip.draw_prototypes": self.draw}

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        prototypes = outputs["sip.prototypes"] if "sip.prototypes" in outputs else self.draw()
        centres = functional.normalize(batch.labels, p=1) @ prototypes
        labelled = batch.known.amax(1, keepdim=True)
        return (labelled * (outputs["embedding"] - centres).square()).mean()
