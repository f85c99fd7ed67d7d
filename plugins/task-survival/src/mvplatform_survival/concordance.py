"""Harrell's concordance, without a table of all pairs."""

import numpy as np

from mvplatform import Metric, Outcome


class Concordance(Metric):
    """The share of comparable pairs in which the sample with the earlier event has the higher risk.

    A pair is comparable if one sample is known to outlive the other's event. Equal risks count as
    a half, so chance is 0.5 (Harrell et al. 1982).
    """

    name = "c_index"
    target_kinds = ("survival",)

    def measure(self, outcome: Outcome) -> float:
        times, events = outcome.truth.values.T
        # A sample that is censored at the time of an event has outlived it.
        lasting = 2 * np.unique(times, return_inverse=True)[1] + (events == 0)
        order = np.argsort(-lasting)
        risks = np.unique(outcome.scores[:, 0], return_inverse=True)[1]
        outlived_by = np.searchsorted(-lasting[order], -lasting[events == 1])
        if not outlived_by.any():
            return np.nan
        return _count_lower(risks[order], outlived_by, risks[events == 1]) / int(outlived_by.sum())


def _count_lower(values: np.ndarray, ends: np.ndarray, bounds: np.ndarray) -> float:
    """The sum over i of how many of `values[:ends[i]]` are below `bounds[i]`. Ties count a half.

    Each prefix is a few aligned blocks whose sizes are powers of two, and those are kept sorted.
    """
    rows, total = len(values), 0
    for level in range(rows.bit_length()):
        keys = np.sort((np.arange(rows) >> level) * rows + values)
        asks = (ends >> level) % 2 == 1
        block = (ends[asks] >> level) - 1
        for side in ("left", "right"):
            total += (keys.searchsorted(block * rows + bounds[asks], side) - (block << level)).sum()
    return total / 2
