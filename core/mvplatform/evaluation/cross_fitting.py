"""Scores for every row, each from a fit that did not see it."""

from collections.abc import Callable, Iterator

import numpy as np

from mvplatform.data.dataset import Dataset
from mvplatform.data.splits import assign_folds


def cross_fit(
    fit_predict: Callable[[Dataset, Dataset], np.ndarray],
    data: Dataset,
    k: int,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of k folds, its row numbers and `fit_predict(the other rows, its rows)`.

    The folds are stratified, and keep groups together. A fold's rows come without their labels.
    One that holds every row of some view also lends one to the fit, as a model needs each view;
    that row is left out of the result.
    """
    fold = assign_folds(data, k, rng)
    for number in range(k):
        held = fold == number
        held[data.present.argmax(0)[~data.present[~held].any(0)]] = False
        if len(rows := np.flatnonzero(held)):
            yield (
                rows,
                fit_predict(data.take(np.flatnonzero(~held)), data.take(rows).without_labels()),
            )
