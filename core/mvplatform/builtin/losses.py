"""Losses that several methods share."""

from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Loss, Outputs, Task


class TaskLoss(Loss):
    """The loss that the task itself defines, on the logits (B, n) and the known labels."""

    name = "task_loss"
    needs = ("logits",)

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        return task.supervised and super().serves_task(task)

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        return self.shape.rules.loss(outputs["logits"], batch.labels, batch.known)


class MaskedBce(TaskLoss):
    """-sum G (Y log p + (1 - Y) log(1 - p)) / sum G, with p = sigmoid(logits), all (B, n).

    G marks the known labels, so an unknown one has no effect.
    """

    name = "masked_bce"
    tasks = ("multilabel",)


class CrossEntropy(TaskLoss):
    """The cross-entropy of the known labels, from logits (B, n).

    For classes, the mean over labelled rows of -log softmax(logits)[class]. For multi-label data,
    `masked_bce`.
    """

    name = "cross_entropy"
    target_kinds = ("multilabel", "classes")


class SquaredError(TaskLoss):
    """The mean squared error of the known targets (B, n), each standardised on training rows."""

    name = "squared_error"
    tasks = ("regression",)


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
