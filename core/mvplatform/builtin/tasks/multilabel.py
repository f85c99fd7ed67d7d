"""Multi-label learning."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from mvplatform import Labels, Outcome, Task, UserError
from mvplatform.builtin.tasks.reports import label_names, per_label


class Multilabel(Task):
    """Predicts a set of labels for each sample. A score is the probability that a label applies."""

    name = "multilabel"
    target_kind = "multilabel"
    metrics = ("ap", "one_minus_hl", "one_minus_rl", "auc", "one_minus_oe", "one_minus_cov")
    default_loss = "cross_entropy"
    default_model = "kernel_ridge"

    def targets(self, labels: Labels | None) -> Labels | None:
        labels = super().targets(labels)
        if labels and labels.known.any() and not (labels.known & ~labels.values).any():
            raise UserError(
                "Every known label is positive, so a model could get nothing wrong. Mark absent "
                "labels with 0, and leave out views.zero=unknown if it is set."
            )
        return labels

    def link(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def unlink(self, scores: Tensor) -> Tensor:
        return scores.logit(1e-6)

    def first_logits(self, rates: Tensor) -> Tensor:
        return rates.logit()

    def loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        total = functional.binary_cross_entropy_with_logits(logits, labels, known, reduction="sum")
        return total / known.sum().clamp_min(1)

    def tables(self, outcome: Outcome) -> dict[str, dict[str, np.ndarray]]:
        return {"per_label": per_label(outcome.scores > 0.5, outcome.truth)}

    def example(self, signal: np.ndarray, rng: np.random.Generator) -> Labels:
        values = signal | (rng.random(signal.shape) < 0.15)
        return Labels("multilabel", label_names(signal), values, np.ones_like(values))
