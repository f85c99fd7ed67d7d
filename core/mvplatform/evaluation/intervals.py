"""How far a score would move on other test rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mvplatform.components.metric import Metric
from mvplatform.components.task import Task
from mvplatform.data.dataset import Labels

RESAMPLES = 200
_MAX_CELLS = 20_000
_MIN_ROWS = 300


class Estimate(NamedTuple):
    """A figure with its 95% interval. The ends are NaN where the rows are too few."""

    value: float
    low: float
    high: float


def intervals(
    task: Task,
    metrics: Mapping[str, Metric],
    scores: np.ndarray,
    labels: Labels | None,
    groups: np.ndarray | None = None,
) -> dict[str, tuple[float, float]]:
    """A 95% bootstrap interval for each metric that has one. Groups are resampled whole."""
    if not labels or not (points := task.measure(metrics, scores, labels)):
        return {}

    def measure(rows: np.ndarray) -> list[float]:
        return [*task.measure(metrics, scores[rows], labels.take(rows)).values()]

    found = zip(points, _bootstrap(measure, labels, groups, scores.shape[1]), strict=True)
    return {name: (x.low, x.high) for name, x in found if np.isfinite(x.low)}


def paired(
    task: Task,
    metric: Metric,
    variants: Sequence[np.ndarray],
    reference: np.ndarray,
    labels: Labels,
    groups: np.ndarray | None = None,
) -> list[tuple[Estimate, Estimate]]:
    """For each variant of the `reference` scores, its metric and the change in that metric."""

    def measure(rows: np.ndarray) -> list[float]:
        truth = labels.take(rows)
        base, *values = (
            metric.measure(task.outcome(x[rows], truth)) for x in (reference, *variants)
        )
        return [*values, *(value - base for value in values)]

    found = _bootstrap(measure, labels, groups, reference.shape[1])
    return list(zip(found, found[len(variants) :], strict=False))


def _bootstrap(
    measure: Callable[[np.ndarray], list[float]],
    labels: Labels,
    groups: np.ndarray | None,
    outputs: int,
) -> list[Estimate]:
    """Of many rows it draws a share, and narrows the spread by the root of that share."""
    rows = np.flatnonzero(labels.labelled)
    points = measure(rows)
    group = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    rows, sizes = rows[np.argsort(group, kind="stable")], np.bincount(group)
    share = min(1.0, max(_MIN_ROWS, _MAX_CELLS // outputs) / len(rows))
    count = min(len(sizes), max(round(share * len(sizes)), 30))
    rng, starts, draws = np.random.default_rng(0), sizes.cumsum() - sizes, []
    for _ in range(RESAMPLES if len(sizes) > 1 else 0):
        drawn = rng.integers(len(sizes), size=count)
        ends = sizes[drawn].cumsum()
        at = np.arange(ends[-1]) + np.repeat(starts[drawn] - ends + sizes[drawn], sizes[drawn])
        draws.append(measure(rows[at]))
    found = []
    for point, values in zip(points, np.reshape(draws, (-1, len(points))).T, strict=True):
        low = high = np.nan
        if np.isfinite(point) and len(values := values[np.isfinite(values)]):
            low, middle, high = np.quantile(values, [0.025, 0.5, 0.975])
            if count < len(sizes):
                low, high = point + (np.array([low, high]) - middle) * np.sqrt(count / len(sizes))
            low, high = min(low, point), max(high, point)
        found.append(Estimate(float(point), float(low), float(high)))
    return found
