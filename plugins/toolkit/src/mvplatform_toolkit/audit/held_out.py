"""Scores for every row, each from a model that was not fitted on it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from mvplatform import Dataset, Plan, UserError
from mvplatform.evaluation import cross_fit


def held_out_scores(
    plan: Plan,
    parts: int,
    repeats: int,
    device: torch.device,
    fitted: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """(rows, labels): the mean over `repeats` divisions of the rows into `parts`.

    One first fit chooses epochs and settings on validation rows. The others repeat its choices, so
    that none of them spends rows on validation. `fitted` is called after each fit. A row that
    could never be held out, as the only one with some view, is NaN.
    """
    data, seed = plan.data, plan.recipe.seeds[0]
    assert data.labels
    if (count := data.labels.labelled.sum()) < 2 * parts:
        raise UserError(f"{count} labelled rows are too few for {parts} parts: each needs two.")
    rows = plan.rows(seed)
    chosen = plan.fit(rows.train, seed, device, validation=rows.validation).model.chosen
    fitted()
    scores = np.zeros(data.labels.values.shape, np.float32)

    def fit_predict(seed: int, train: Dataset, held: Dataset) -> np.ndarray:
        pipeline = plan.fit(train, seed, device, chosen=chosen)
        fitted()
        return pipeline.predict(held)

    counts = np.zeros((len(data), 1), np.float32)
    for repeat in range(seed, seed + repeats):
        rng = np.random.default_rng(repeat)
        for held, part in cross_fit(partial(fit_predict, repeat), data, parts, rng):
            scores[held] += part
            counts[held] += 1
    return np.where(counts, scores / counts.clip(1), np.nan)
