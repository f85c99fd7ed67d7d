"""Ranks and paired tests. Scores are (methods, repeats), higher is better, and NaN is absent."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import stats

_MAX_EXACT = 50


@dataclass(frozen=True)
class Verdict:
    """Each method's rank, and its corrected p-value against the reference."""

    ranks: np.ndarray
    p: np.ndarray


def ranks(means: np.ndarray) -> np.ndarray:
    """From 1 for the best, down the first axis. Equals share the mean of their ranks."""
    return np.asarray(stats.rankdata(-means, axis=0, nan_policy="omit"))


def over_seeds(scores: np.ndarray, reference: int | None, tested: bool = True) -> Verdict:
    """Two-sided paired t-tests against the reference, or else against the best."""
    places, (methods, seeds) = ranks(scores.mean(1)), scores.shape
    if not tested or seeds < 2 or methods < 2 or np.isnan(places).all():
        return Verdict(places, np.full(methods, np.nan))
    against = int(np.nanargmin(places)) if reference is None else reference
    gaps = scores - scores[against]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        p = stats.ttest_1samp(gaps, 0, axis=1).pvalue
    return Verdict(places, _corrected(p, gaps, against, picked=reference is None))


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
