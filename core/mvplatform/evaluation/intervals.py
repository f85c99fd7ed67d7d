"""How far a score would move on other test rows."""

from collections.abc import Mapping

import numpy as np

from mvplatform.components.metric import Metric
from mvplatform.components.task import Task
from mvplatform.data.dataset import Labels

RESAMPLES = 200
_MAX_CELLS = 20_000
_MIN_ROWS = 300


def intervals(
    task: Task,
    metrics: Mapping[str, Metric],
    scores: np.ndarray,
    labels: Labels | None,
    groups: np.ndarray | None = None,
) -> dict[str, tuple[float, float]]:
    """A 95% bootstrap interval for each metric that has one. Groups are resampled whole.

    Of many rows it draws a share, and narrows the spread by the root of that share.
    """
    if not labels or not (points := task.measure(metrics, scores, labels)):
        return {}
    rows = np.flatnonzero(labels.labelled)
    group = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    rows, sizes = rows[np.argsort(group, kind="stable")], np.bincount(group)
    share = min(1.0, max(_MIN_ROWS, _MAX_CELLS // scores.shape[1]) / len(rows))
    count = min(len(sizes), max(round(share * len(sizes)), 30))
    rng, starts, draws = np.random.default_rng(0), sizes.cumsum() - sizes, []
    for _ in range(RESAMPLES if len(sizes) > 1 else 0):
        drawn = rng.integers(len(sizes), size=count)
        ends = sizes[drawn].cumsum()
        at = rows[
            np.arange(ends[-1]) + np.repeat(starts[drawn] - ends + sizes[drawn], sizes[drawn])
        ]
        draws.append(task.measure(metrics, scores[at], labels.take(at)))
    found = {}
    for name, point in points.items():
        values = np.array([draw[name] for draw in draws])
        if np.isfinite(point) and len(values := values[np.isfinite(values)]):
            low, middle, high = np.quantile(values, [0.025, 0.5, 0.975])
            if count < len(sizes):
                low, high = point + (np.array([low, high]) - middle) * np.sqrt(count / len(sizes))
            found[name] = (float(min(low, point)), float(max(high, point)))
    return found
