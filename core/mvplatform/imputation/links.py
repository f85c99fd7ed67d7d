"""Columns that follow one column of another view, as a protein follows its own gene.

A ridge regression spreads its weight over all columns, and so misses most of such a link.
"""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, ndtri
from scipy.stats import rankdata

MAX_PAIRS = 1 << 24
"""With more pairs of columns, no link is looked for."""
_PRIOR_VARIANCE = 12
"""The prior variance of a link's z-score."""
_MEDIAN_Z = 0.6745
_SMALLEST = 1e-3


def link_weights(inputs: np.ndarray, errors: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """(inputs, targets): posterior mean slopes, if each column of errors has at most one link.

    `inputs` are standardised, and NaN where absent. Noise gives weights near 0.
    """
    known, inputs = ~np.isnan(inputs), np.nan_to_num(inputs)
    squares = np.maximum(np.square(inputs).sum(0), 1e-12)[:, None]
    counts = np.maximum(1, known.sum(0))[:, None]
    # By rank, since two rare values that happen to meet in one row would look like a sure link.
    steps = len(errors) + 1
    scores = ndtri(rankdata(errors, axis=0) / steps) / ndtri(np.arange(1, steps) / steps).std()
    correlations = (inputs.T @ scores / np.sqrt(squares * counts)).clip(-0.999, 0.999)
    # The rows of a group count as one, and the bulk of the scores shows how far chance reaches.
    z = np.arctanh(correlations) * np.sqrt(counts * len(np.unique(groups)) / len(groups))
    z /= max(1, np.median(np.abs(z)) / _MEDIAN_Z)
    shrinkage = _PRIOR_VARIANCE / (1 + _PRIOR_VARIANCE)
    evidence = (shrinkage * z**2 + np.log(1 - shrinkage)) / 2
    chances = _chances(evidence, z > 0)
    slopes = inputs.T @ errors / squares
    return sparse.csr_array(np.where(chances > _SMALLEST, shrinkage * chances * slopes, 0))


def _chances(evidence: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """(inputs, targets): the posterior probability of each link, from its log Bayes factor.

    The share of targets that have a link is estimated from the data, and so is the share of links
    that rise: between two assays of the same genes, nearly all do.
    """
    evidence = evidence + np.log(2 / len(evidence))
    sides = [logsumexp(np.where(side, evidence, -np.inf), axis=0) for side in (rises, ~rises)]
    states = np.stack([np.zeros(evidence.shape[1]), *sides])
    linked, rising = 0.2, 0.5
    for _ in range(20):
        prior = np.log([1 - linked, linked * rising, linked * (1 - rising)])
        total = logsumexp(joint := states + prior[:, None], axis=0)
        none, up, down = np.exp(joint - total).sum(1)
        linked, rising = (up + down + 0.5) / (none + up + down + 2), (up + 2) / (up + down + 4)
    return np.asarray(np.exp(evidence + np.where(rises, prior[1], prior[2]) - total))
