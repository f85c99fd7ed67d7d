"""Scores for every row, each from a model that was not fitted on it."""

from collections.abc import Callable

import numpy as np
import torch

from mvplatform import Labels, Plan, UserError


def held_out_scores(
    plan: Plan,
    parts: int,
    repeats: int,
    device: torch.device,
    fitted: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """(rows, labels): the mean over `repeats` divisions of the rows into `parts`.

    One first fit chooses epochs and settings on validation rows. The others repeat its choices, so
    that none of them spends rows on validation. `fitted` is called after each fit.
    """
    data, seed = plan.data, plan.recipe.seeds[0]
    assert data.labels
    if (count := data.labels.labelled.sum()) < 2 * parts:
        raise UserError(f"{count} labelled rows are too few for {parts} parts: each needs two.")
    rows = plan.rows(seed)
    chosen = plan.fit(rows.train, seed, device, validation=rows.validation).model.chosen
    fitted()
    scores = np.zeros(data.labels.values.shape, np.float32)
    for repeat in range(seed, seed + repeats):
        part = deal(data.labels, parts, np.random.default_rng(repeat))
        for number in range(parts):
            train, held = (np.flatnonzero(at) for at in (part != number, part == number))
            pipeline = plan.fit(data.take(train), repeat, device, chosen=chosen)
            scores[held] += pipeline.predict(data.take(held)) / repeats
            fitted()
    return scores


def deal(labels: Labels, parts: int, rng: np.random.Generator) -> np.ndarray:
    """(rows,): each row's part. Rows with the same rarest label are dealt round the parts."""
    by_rarity = labels.values[:, labels.values.sum(0).argsort(kind="stable")]
    keys = (rng.random(len(by_rarity)), by_rarity.argmax(1), by_rarity.any(1), labels.labelled)
    return np.lexsort(keys).argsort() % parts
