"""Metrics for one class or cluster a row: the one with the highest score."""

import numpy as np

from mvplatform import Metric, Outcome


def _pair(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    return outcome.truth.classes, outcome.scores.argmax(1)


class Accuracy(Metric):
    """The share of rows in the right class; for clusters, under the best one-to-one matching."""

    name = "acc"
    target_kinds = ("classes", "none")

    def measure(self, outcome: Outcome) -> float:
        truth, predicted = outcome.derive(_pair)
        if outcome.task != "clustering":
            return float((truth == predicted).mean())
        from scipy.optimize import linear_sum_assignment
        from sklearn.metrics.cluster import contingency_matrix

        counts = contingency_matrix(truth, predicted)
        return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth))


class MacroF1(Metric):
    """The mean F1 of the classes that are true or predicted in some row."""

    name = "macro_f1"
    target_kinds = ("classes",)

    def measure(self, outcome: Outcome) -> float:
        from sklearn.metrics import f1_score

        return float(f1_score(*outcome.derive(_pair), average="macro"))


class BalancedAccuracy(Metric):
    """The mean recall of the classes that are true in some row."""

    name = "balanced_acc"
    target_kinds = ("classes",)

    def measure(self, outcome: Outcome) -> float:
        truth, predicted = outcome.derive(_pair)
        sizes = np.bincount(truth)
        return float((np.bincount(truth, truth == predicted)[sizes > 0] / sizes[sizes > 0]).mean())


class NormalizedMutualInformation(Metric):
    """2 I(classes; clusters) / (H(classes) + H(clusters))."""

    name = "nmi"
    target_kinds = ("none",)

    def measure(self, outcome: Outcome) -> float:
        from sklearn.metrics import normalized_mutual_info_score

        return float(normalized_mutual_info_score(*outcome.derive(_pair)))


class AdjustedRandIndex(Metric):
    """The share of pairs on which classes and clusters agree, less what chance would give."""

    name = "ari"
    target_kinds = ("none",)

    def measure(self, outcome: Outcome) -> float:
        from sklearn.metrics import adjusted_rand_score

        return float(adjusted_rand_score(*outcome.derive(_pair)))


METRICS: list[type[Metric]] = [
    Accuracy,
    MacroF1,
    BalancedAccuracy,
    NormalizedMutualInformation,
    AdjustedRandIndex,
]
