"""Classification."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from mvplatform import Labels, Outcome, Task, UserError
from mvplatform.builtin.tasks.reports import label_names, per_label


class Classification(Task):
    """Predicts one class for each sample. A row's scores are the probabilities of the classes."""

    name = "classification"
    target_kind = "classes"
    metrics = ("acc", "macro_f1", "balanced_acc", "auroc", "log_loss")
    default_loss = "cross_entropy"
    default_model = "kernel_ridge"

    def targets(self, labels: Labels | None) -> Labels | None:
        labels = super().targets(labels)
        if labels and len(labels.names) == 1:
            raise UserError(
                f"There is only one class, {labels.names[0]!r}, so a model could get nothing "
                "wrong. Give the other rows a class too: a blank means unknown."
            )
        return labels

    def link(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def unlink(self, scores: Tensor) -> Tensor:
        return scores.clamp(1e-6, 1 - 1e-6).log()

    def first_logits(self, rates: Tensor) -> Tensor:
        return rates.log()

    def loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        return functional.cross_entropy(logits, labels, reduction="sum") / labels.sum().clamp_min(1)

    def tables(self, outcome: Outcome) -> dict[str, dict[str, np.ndarray]]:
        truth, count = outcome.truth, outcome.scores.shape[1]
        best = outcome.scores.argmax(1)
        pairs = (truth.classes * count + best)[truth.labelled]
        counts = np.bincount(pairs, minlength=count**2).reshape(count, count)
        confusion = {"true \\ predicted": np.array(truth.names, object)}
        return {
            "per_label": per_label(best[:, None] == np.arange(count), truth),
            "confusion": confusion | dict(zip(truth.names, counts.T, strict=True)),
        }

    def example(self, signal: np.ndarray, rng: np.random.Generator) -> Labels:
        return Labels.from_classes(signal.argmax(1), label_names(signal))
