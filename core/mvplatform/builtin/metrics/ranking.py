"""The six multi-label metrics, as the evaluation code of DICNet and SIP defines them.

Rank 1 is a row's highest score, and tied scores rank in label order. Only known labels take part.
A row with no positive label stays in the mean.
"""

from typing import NamedTuple

import numpy as np

from mvplatform import Metric, Outcome


class Ranking(NamedTuple):
    """The positive entries, row by row and best first."""

    row: np.ndarray
    rank: np.ndarray
    found: np.ndarray
    """How many of its row's positives rank as high as it, or higher."""
    sorted_scores: np.ndarray
    """(rows, labels): minus the scores, ascending, with unknown entries last."""
    positives: np.ndarray
    """(rows,)."""
    known: np.ndarray
    """(rows,)."""


def ranking(outcome: Outcome) -> Ranking:
    truth = outcome.truth
    keys = np.where(truth.known, -outcome.scores, np.inf)
    order = np.argsort(keys, axis=1)
    ordered = np.take_along_axis(keys, order, 1)
    # The stable sort is several times slower, and only rows with ties need it.
    tied = ((ordered[:, 1:] == ordered[:, :-1]) & np.isfinite(ordered[:, 1:])).any(1)
    order[tied] = np.argsort(keys[tied], axis=1, kind="stable")
    row, place = np.nonzero(np.take_along_axis(truth.values, order, 1))
    positives = np.bincount(row, minlength=len(keys))
    found = np.arange(1, len(row) + 1) - (positives.cumsum() - positives)[row]
    return Ranking(row, place + 1, found, ordered, positives, truth.known.sum(1))


class _Multilabel(Metric):
    target_kinds = ("multilabel",)


class AveragePrecision(_Multilabel):
    """Average precision of each row's ranking of the labels, averaged over the rows.

    A row's value is the mean precision at the ranks of its positive labels, or 0 if it has none.
    This is not the per-label mAP of computer vision, which is the metric `map`.
    """

    name = "ap"

    def measure(self, outcome: Outcome) -> float:
        r = outcome.derive(ranking)
        return float((r.found / r.rank / r.positives[r.row]).sum() / len(r.known))


class OneMinusHammingLoss(_Multilabel):
    """1 minus the Hamming loss: the share of known labels that are right at a threshold of 0.5."""

    name = "one_minus_hl"

    def measure(self, outcome: Outcome) -> float:
        truth = outcome.truth
        return float(
            (((outcome.scores > 0.5) == truth.values) & truth.known).sum() / truth.known.sum()
        )


class OneMinusRankingLoss(_Multilabel):
    """1 minus the ranking loss, which is the share of label pairs that are ranked wrongly.

    Each pair is a positive and a negative label of one row, and the share is averaged over rows.
    """

    name = "one_minus_rl"

    def measure(self, outcome: Outcome) -> float:
        r = outcome.derive(ranking)
        ends_a_tie = np.ones(r.sorted_scores.shape, dtype=bool)
        ends_a_tie[:, :-1] = r.sorted_scores[:, 1:] != r.sorted_scores[:, :-1]
        starts = r.row * outcome.scores.shape[1]
        cells, ends = starts + r.rank - 1, np.flatnonzero(ends_a_tie)
        last = ends[np.searchsorted(ends, cells)]
        as_high = last - starts + 1 - r.found[np.searchsorted(cells, last, "right") - 1]
        pairs = np.maximum(1, r.positives * (r.known - r.positives))
        return float(1 - (as_high / pairs[r.row]).sum() / len(r.known))


class TopLabelsAuc(_Multilabel):
    """The AUC of the multi-view multi-label papers, which is neither macro nor micro ROC AUC.

    Point t of its ROC curve predicts the top t labels of every row, and pools all entries. The area
    under the curve is divided by its width, from the first point to the last. Where the curve has
    no width, the value is its last height.
    """

    name = "auc"

    def measure(self, outcome: Outcome) -> float:
        r, labels = outcome.derive(ranking), outcome.scores.shape[1]
        hits = np.bincount(r.rank - 1, minlength=labels).cumsum()
        predicted = np.bincount(r.known, minlength=labels + 1)[:0:-1].cumsum()[::-1].cumsum()
        false, recall = predicted - hits, hits / max(1, int(hits[-1]))
        width = false[-1] - false[0]
        return float(np.trapezoid(recall, false) / width if width else recall[-1])


class OneMinusOneError(_Multilabel):
    """1 minus the one-error: the share of rows whose top-ranked label is positive."""

    name = "one_minus_oe"

    def measure(self, outcome: Outcome) -> float:
        r = outcome.derive(ranking)
        return float((r.rank == 1).sum() / len(r.known))


class OneMinusCoverage(_Multilabel):
    """1 minus the coverage, which is how far down a row's ranking its last positive label lies.

    A row's coverage is the rank of that label minus 1, divided by the number of labels. The rank
    counts as 0 in a row with no positive label.
    """

    name = "one_minus_cov"

    def measure(self, outcome: Outcome) -> float:
        r = outcome.derive(ranking)
        worst = np.zeros(len(r.known))
        np.maximum.at(worst, r.row, r.rank)
        return float(1 - ((worst - 1) / r.known).mean())


METRICS: list[type[Metric]] = [
    AveragePrecision,
    OneMinusHammingLoss,
    OneMinusRankingLoss,
    TopLabelsAuc,
    OneMinusOneError,
    OneMinusCoverage,
]
