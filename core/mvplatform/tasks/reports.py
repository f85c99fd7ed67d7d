"""What a result says beyond its metrics."""

from typing import Any

import numpy as np

from mvplatform.components.metric import Outcome

COLLAPSED_SHARE = 0.9


def cluster_report(scores: np.ndarray) -> dict[str, Any]:
    """Cluster sizes. It has collapsed if one cluster holds 90% of the rows, or half are empty."""
    clusters = scores.shape[1]
    sizes = np.bincount(scores.argmax(1), minlength=clusters)
    empty = int((sizes == 0).sum())
    crowded = clusters > 1 and sizes.max() >= COLLAPSED_SHARE * len(scores)
    collapsed = bool(crowded or 2 * empty >= clusters)
    return {"sizes": sizes.tolist(), "empty": empty, "collapsed": collapsed}


def label_report(outcome: Outcome) -> dict[str, np.ndarray]:
    """Per label or class: positives, predictions, precision and recall; NaN where undefined."""
    scores, truth = outcome.scores, outcome.truth
    top = scores.argmax(1)[:, None] == np.arange(scores.shape[1])
    predicted = (scores > 0.5 if outcome.task == "multilabel" else top) & truth.known
    hits, positives = (predicted & truth.values).sum(0), truth.values.sum(0)
    with np.errstate(invalid="ignore"):
        return {
            "positives": positives,
            "predicted": predicted.sum(0),
            "precision": hits / predicted.sum(0),
            "recall": hits / positives,
        }
