"""Permutation importance: how much worse the score gets when one column is shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvplatform import Dataset, Metric, Outcome, Pipeline
from mvplatform.evaluation import Estimate
from mvplatform_toolkit.explain.held_out import HeldOut
from mvplatform_toolkit.explain.screening import candidates
from mvplatform_toolkit.explain.shuffling import donors, with_cells_from, with_values

MAX_ROWS = 2000
SHOWN = 10
"""The leading features, which get an interval."""
_BATCH_CELLS = 1 << 21
_SHUFFLED_CELLS, _MAX_REPEATS = 9000, 10
"""Where rows and features are few, each feature is shuffled several times."""


@dataclass(frozen=True)
class Feature:
    view: str
    name: str
    importance: Estimate


class Membership(Metric):
    """The mean score that a row gives to its own cluster."""

    name = "membership"

    def measure(self, outcome: Outcome) -> float:
        return float(outcome.scores[outcome.truth.values].mean())


def important_features(held: HeldOut, metric: Metric, count: int) -> list[Feature]:
    """The `count` leading features, most important first. A count of 0 measures them all."""
    held, task = held.thinned(MAX_ROWS), held.plan.task
    rng, sign = np.random.default_rng(held.seed), -1 if metric.higher_is_better else 1
    truth = held.clusters if isinstance(metric, Membership) else held.truth
    pairs = candidates(held, count, rng)
    repeats = min(_MAX_REPEATS, -(-_SHUFFLED_CELLS // (len(held) * len(pairs))))
    rows = np.tile(np.arange(len(held)), repeats)
    repeated = truth.take(rows)

    def measure(scores: np.ndarray) -> float:
        return task.measure({"": metric}, scores, repeated).get("", np.nan)

    base, leading = measure(held.scores[rows]), dict[int, np.ndarray]()
    importances = np.zeros(len(pairs))
    for at, scores in enumerate(_shuffled_scores(held, pairs, repeats, rng)):
        importances[at], leading[at] = sign * (measure(scores) - base), scores
        if len(leading) > SHOWN:
            del leading[min(leading, key=lambda kept: (importances[kept], -kept))]
    compared = held.compared(metric, [*leading.values()], rows, truth)
    changes = {at: (x.low, x.high) for at, (_, x) in zip(leading, compared, strict=True)}
    features = []
    for at in np.argsort(-importances, kind="stable").tolist():
        ends = sorted(sign * end for end in changes.get(at, [np.nan] * 2))
        view, column = held.plan.data.views[pairs[at][0]], pairs[at][1]
        name = view.columns[column] if view.columns else str(column)
        features.append(Feature(view.name, name, Estimate(float(importances[at]) + 0.0, *ends)))
    return features


def _shuffled_scores(
    held: HeldOut, pairs: Sequence[tuple[int, int]], repeats: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each (view, column), the (repeats * rows, outputs) scores with that column shuffled."""
    cells = max(sum(view.values.size for view in test.views) for test in held.tests)
    step = max(1, _BATCH_CELLS // max(cells * repeats, held.scores.size * repeats))
    for start in range(0, len(pairs), step):
        batch = [pair for pair in pairs[start : start + step] for _ in range(repeats)]
        folds = zip(held.pipelines, held.tests, strict=True)
        scores = np.concatenate([_of_fold(*fold, batch, rng) for fold in folds], axis=1)
        yield from scores.reshape(-1, repeats * len(held), scores.shape[-1])


def _of_fold(
    pipeline: Pipeline, test: Dataset, batch: list[tuple[int, int]], rng: np.random.Generator
) -> np.ndarray:
    """(batch, rows, outputs), by one prediction on a copy of the rows for each of the batch."""
    copies = replace(test, labels=None).take(np.tile(np.arange(len(test)), len(batch)))
    values = [view.values for view in copies.views]
    for number in {number for number, _ in batch}:
        size = len(test.views[number].rows)
        own = [(copy * size, column) for copy, (at, column) in enumerate(batch) if at == number]
        rows = np.concatenate([first + np.arange(size) for first, _ in own])
        source = np.concatenate([first + donors(size, rng) for first, _ in own])
        columns = np.repeat([column for _, column in own], size)
        values[number] = with_cells_from(values[number], rows, columns, source)
    return pipeline.predict(with_values(copies, values)).reshape(len(batch), len(test), -1)
