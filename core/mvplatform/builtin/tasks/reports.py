"""The table of precision and recall that labels and classes share."""

import numpy as np

from mvplatform import Labels


def per_label(predicted: np.ndarray, truth: Labels) -> dict[str, np.ndarray]:
    """From the (rows, labels) bool predictions. A share is NaN where it is undefined."""
    predicted = predicted & truth.known
    hits, positives = (predicted & truth.values).sum(0), truth.values.sum(0)
    with np.errstate(invalid="ignore"):
        return {
            "label": np.array(truth.names, object),
            "positives": positives,
            "predicted": predicted.sum(0),
            "precision": hits / predicted.sum(0),
            "recall": hits / positives,
        }


def label_names(signal: np.ndarray) -> tuple[str, ...]:
    return tuple(f"label{number}" for number in range(signal.shape[1]))
