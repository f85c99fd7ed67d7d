"""Regression."""

import numpy as np
from torch import Tensor

from mvplatform import Labels, Task, UserError
from mvplatform.builtin.tasks.reports import label_names


class Regression(Task):
    """Predicts one or more numbers for each sample. Any of the targets may be unknown."""

    name = "regression"
    target_kind = "numbers"
    metrics = ("r2", "rmse", "mae")
    default_loss = "squared_error"
    default_model = "kernel_ridge"
    score_type = np.float64

    def targets(self, labels: Labels | None) -> Labels | None:
        if not labels:
            return super().targets(labels)
        if not self.suits(labels):
            raise UserError(
                f"The task regression needs numbers, and the labels were read as {labels.kind}. "
                "If they are whole numbers, say --set views.label_kind=numbers."
            )
        for name, values, known in zip(labels.names, labels.values.T, labels.known.T, strict=True):
            if len(np.unique(values[known])) < 2:
                raise UserError(
                    f"The target {name!r} is constant or blank, so there is nothing to predict."
                )
        return labels

    def scaling(self, train: Labels) -> tuple[np.ndarray, np.ndarray]:
        mean = self.baseline(train)
        squares = ((train.values - mean) * train.known) ** 2
        deviation = np.sqrt(squares.sum(0) / np.maximum(1, train.known.sum(0)))
        return mean, np.where(deviation > 0, deviation, 1)

    def loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        return ((logits - labels).square() * known).sum() / known.sum().clamp_min(1)

    def example(self, signal: np.ndarray, rng: np.random.Generator) -> Labels:
        values = signal + 0.1 * rng.normal(size=signal.shape)
        return Labels("numbers", label_names(signal), values, np.ones(signal.shape, bool))
