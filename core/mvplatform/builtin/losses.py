"""Losses that several methods share."""

from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Loss, Outputs, Task


class TaskLoss(Loss):
    """The task's own loss, computed from the logits and the known labels."""

    name = "task_loss"
    needs = ("logits",)

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        return task.supervised and super().serves_task(task)

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        return self.shape.rules.loss(outputs["logits"], batch.labels, batch.known)


class MaskedBce(TaskLoss):
    """Binary cross-entropy, averaged over the known labels. Unknown labels have no effect."""

    name = "masked_bce"
    tasks = ("multilabel",)


class CrossEntropy(TaskLoss):
    """The cross-entropy of the known labels.

    For classes, it is the softmax cross-entropy, averaged over the labelled rows. For multi-label
    data, it is the same as `masked_bce`.
    """

    name = "cross_entropy"
    target_kinds = ("multilabel", "classes")


class SquaredError(TaskLoss):
    """The mean squared error of the known targets, each standardised on the training rows."""

    name = "squared_error"
    tasks = ("regression",)


class Reconstruction(Loss):
    """The mean squared error with which each view is rebuilt, summed over the views.

    Only the rows that have a view count towards its error.
    """

    name = "reconstruction"
    needs = ("reconstructions",)

    class Settings(Loss.Settings):
        rows: Literal["observed", "batch"] = Field(
            "observed",
            description="What a view's error is averaged over: `observed` for the rows that have "
            "the view, or `batch` for all rows of the batch.",
        )

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        total = batch.present.new_zeros(())
        for x, rebuilt in zip(batch.views, outputs["reconstructions"], strict=True):
            rows = len(batch) if self.settings.rows == "batch" else max(1, len(x))
            total = total + functional.mse_loss(rebuilt, x, reduction="sum") / (rows * x.shape[1])
        return total
