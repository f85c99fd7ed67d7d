"""Metrics that judge each label's or class's scores across the rows."""

from collections.abc import Callable

import numpy as np

from mvplatform import Metric, Outcome


def _macro(outcome: Outcome, score: Callable[[np.ndarray, np.ndarray], float]) -> float:
    """The mean over the labels that have both a known positive and a known negative."""
    columns = zip(outcome.truth.values.T, outcome.scores.T, outcome.truth.known.T, strict=True)
    values = [score(y[known], x[known]) for y, x, known in columns if 0 < y.sum() < known.sum()]
    return float(np.mean(values)) if values else np.nan


def _roc_area(truth: np.ndarray, scores: np.ndarray) -> float:
    # The rank formula. scikit-learn's checks cost it a millisecond a label, in every resample.
    negatives, positives = np.sort(scores[~truth]), scores[truth]
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def _average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    # As scikit-learn's, for the same reason: the precision at each positive, with ties above it.
    positives = np.sort(scores[truth])
    found = len(positives) - np.searchsorted(positives, positives)
    return float((found / (len(scores) - np.searchsorted(np.sort(scores), positives))).mean())


class Auroc(Metric):
    """The area under the ROC curve of each class against the rest, averaged over the classes."""

    name = "auroc"
    target_kinds = ("classes",)

    def measure(self, outcome: Outcome) -> float:
        return _macro(outcome, _roc_area)


class MacroAuc(Auroc):
    """The area under the ROC curve of each label, averaged over the labels."""

    name = "macro_auc"
    target_kinds = ("multilabel",)


class MeanAveragePrecision(Metric):
    """The average precision of each label across the rows, averaged over the labels (mAP)."""

    name = "map"
    target_kinds = ("multilabel", "classes")

    def measure(self, outcome: Outcome) -> float:
        return _macro(outcome, _average_precision)


class LogLoss(Metric):
    """Log loss: the mean negative logarithm of the probability given to the true class."""

    name = "log_loss"
    target_kinds = ("classes",)
    higher_is_better = False

    def measure(self, outcome: Outcome) -> float:
        given = outcome.scores[outcome.truth.values].astype(float)
        return float(-np.log(given.clip(np.finfo(np.float32).eps, 1)).mean())


METRICS: list[type[Metric]] = [Auroc, MacroAuc, MeanAveragePrecision, LogLoss]
