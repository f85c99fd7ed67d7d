"""Metrics for one class or cluster a row: the one with the highest score."""

import numpy as np

from mvplatform import Metric, Outcome


def _pair(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    return outcome.truth.classes, outcome.scores.argmax(1)


class Accuracy(Metric):
    """Accuracy: the share of rows that are put in the right class.

    Clusters are first matched to classes one to one, in the way that gives the highest accuracy.
    """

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
    """The F1 score, averaged over the classes that occur in the labels or the predictions."""

    name = "macro_f1"
    target_kinds = ("classes",)

    def measure(self, outcome: Outcome) -> float:
        # As scikit-learn's, whose import and checks would add a second to every command.
        truth, predicted = outcome.derive(_pair)
        sizes = np.bincount(np.r_[truth, predicted])
        right = np.bincount(truth[truth == predicted], minlength=len(sizes))
        return float((2 * right[sizes > 0] / sizes[sizes > 0]).mean())


class BalancedAccuracy(Metric):
    """Balanced accuracy: the recall of each class, averaged over the classes that occur."""

    name = "balanced_acc"
    target_kinds = ("classes",)

    def measure(self, outcome: Outcome) -> float:
        truth, predicted = outcome.derive(_pair)
        sizes = np.bincount(truth)
        return float((np.bincount(truth, truth == predicted)[sizes > 0] / sizes[sizes > 0]).mean())


class NormalizedMutualInformation(Metric):
    """Normalised mutual information (NMI) between the clusters and the classes.

    It is their mutual information divided by the mean of their two entropies.
    """

    name = "nmi"
    target_kinds = ("none",)

    def measure(self, outcome: Outcome) -> float:
        from sklearn.metrics import normalized_mutual_info_score

        return float(normalized_mutual_info_score(*outcome.derive(_pair)))


class AdjustedRandIndex(Metric):
    """Adjusted Rand index: how often clusters and classes agree on a pair, corrected for chance."""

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
