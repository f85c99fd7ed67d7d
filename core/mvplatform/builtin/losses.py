"""Losses that several methods share."""

from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Loss, Outputs, TaskName


class MaskedBce(Loss):
    """-sum G (Y log p + (1 - Y) log(1 - p)) / sum G, with p = sigmoid(logits), all (B, n).

    G marks the known labels, so an unknown one has no effect.
    """

    name = "masked_bce"
    needs = ("logits",)
    tasks: ClassVar[tuple[TaskName, ...]] = ("multilabel",)

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        total = functional.binary_cross_entropy_with_logits(
            outputs["logits"], batch.labels, batch.known, reduction="sum"
        )
        return total / batch.known.sum().clamp_min(1)


class CrossEntropy(MaskedBce):
    """The task's own likelihood of the known labels, from logits (B, n).

    For classes, the mean over labelled rows of -log softmax(logits)[class]. For multi-label data,
    `masked_bce`.
    """

    name = "cross_entropy"
    tasks = ("multilabel", "classification")

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        if self.shape.task == "multilabel":
            return super().forward(outputs, batch)
        assert batch.labels is not None
        total = functional.cross_entropy(outputs["logits"], batch.labels, reduction="sum")
        return total / batch.labels.sum().clamp_min(1)


class Reconstruction(Loss):
    """sum_v |x_v - xhat_v|^2 / (rows x d_v), over the observed rows of each view."""

    name = "reconstruction"
    needs = ("reconstructions",)

    class Settings(Loss.Settings):
        rows: Literal["observed", "batch"] = Field(
            "observed", description="Divide by the view's observed rows, or by all of the batch's."
        )

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        total = batch.present.new_zeros(())
        for x, rebuilt in zip(batch.views, outputs["reconstructions"], strict=True):
            rows = len(batch) if self.settings.rows == "batch" else max(1, len(x))
            total = total + functional.mse_loss(rebuilt, x, reduction="sum") / (rows * x.shape[1])
        return total
