"""Ranks and paired tests.

Scores have the shape (methods, repeats). Higher is better, and NaN marks a missing score.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

LEVEL = 0.05
_MAX_EXACT = 50


@dataclass(frozen=True)
class Verdict:
    """Each method's rank, and its corrected p-value against the reference."""

    ranks: np.ndarray
    p: np.ndarray


def ranks(means: np.ndarray) -> np.ndarray:
    """Ranks along the first axis, where 1 is the best. Ties share the mean of their ranks."""
    omit = "omit" if np.isnan(means).any() else "propagate"  # Omitting is several times slower.
    return np.asarray(stats.rankdata(-means, axis=0, nan_policy=omit))


def over_seeds(scores: np.ndarray, reference: int | None) -> np.ndarray:
    """The p-values of two-sided paired t-tests against the reference, or else against the best."""
    means, (methods, seeds) = scores.mean(1), scores.shape
    if seeds < 2 or methods < 2 or np.isnan(means).all():
        return np.full(methods, np.nan)
    against = int(np.nanargmax(means)) if reference is None else reference
    gaps = scores - scores[against]
    # A large table has thousands of these, and `stats.ttest_rel` takes a millisecond for each.
    with np.errstate(divide="ignore", invalid="ignore"):
        t = gaps.mean(1) / gaps.std(1, ddof=1) * math.sqrt(seeds)
    return _corrected(2 * special.stdtr(seeds - 1, -abs(t)), gaps, against, reference is None)


def friedman(means: np.ndarray) -> float:
    """Friedman's test that all methods rank alike. It needs three methods and two conditions."""
    if len(means) < 3 or means.shape[1] < 2:
        return math.nan
    return 1.0 if (means == means[0]).all() else float(stats.friedmanchisquare(*means).pvalue)


def critical_difference(methods: int, conditions: int) -> float:
    """Two average ranks differ, by Nemenyi's test, if they are further apart (Demsar 2006)."""
    quantile = stats.studentized_range.ppf(1 - LEVEL, methods, np.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(methods * (methods + 1) / (6 * conditions)))


def over_conditions(means: np.ndarray, reference: int | None) -> Verdict:
    """Average ranks, and Wilcoxon's signed-rank tests of the means (Demsar 2006)."""
    places = ranks(means).mean(1)
    against = int(places.argmin()) if reference is None else reference
    gaps = means - means[against]
    method = "exact" if means.shape[1] <= _MAX_EXACT else "approx"
    p = stats.wilcoxon(gaps, axis=1, zero_method="zsplit", method=method).pvalue
    return Verdict(places, _corrected(p, gaps, against, picked=reference is None))


def _corrected(p: np.ndarray, gaps: np.ndarray, reference: int, picked: bool) -> np.ndarray:
    """Any pair could have been tested if the scores picked the reference, so all pairs count."""
    p = np.where((gaps == 0).all(1), 1.0, p)
    p[reference] = np.nan
    others = int(np.isfinite(p).sum())
    return holm(p, math.comb(others + 1, 2) if picked else others)


def holm(p: np.ndarray, family: int) -> np.ndarray:
    """Holm's step-down correction, as part of a family of that many tests. NaN stays NaN."""
    order = p.argsort()
    corrected = np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * (family - np.arange(len(p))))
    return np.minimum(corrected, 1)
