"""The ranked list: each line proposes one change, and `score` is the chance that it is right."""

from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from mvplatform import Dataset, Labels

COLUMNS = ("id", "label", "given", "suggested", "score")
Line = tuple[Any, str, Any, Any, float]


def ranked(
    data: Dataset, beliefs: np.ndarray, top: int, judged: np.ndarray | bool = True
) -> tuple[list[Line], list[Line]]:
    """Two lists of the `judged` entries, given and unknown, with the likeliest changes first.

    `beliefs` are (rows, labels) log-odds of the truth, or log-probabilities of the classes.
    """
    assert data.labels
    lines = _class_lines if data.labels.kind == "classes" else _label_lines
    given, unknown = (
        lines(data.ids, data.labels, beliefs, entries & judged, top)
        for entries in (data.labels.known, ~data.labels.known)
    )
    return given, unknown


def _label_lines(
    ids: np.ndarray, labels: Labels, beliefs: np.ndarray, entries: np.ndarray, top: int
) -> list[Line]:
    change = np.where(labels.values, -beliefs, beliefs)
    places = np.flatnonzero(entries)
    at = np.unravel_index(places[_highest(change.ravel()[places], top)], entries.shape)
    columns = (ids[at[0]], at[1], labels.known[at], labels.values[at], _chance(change[at]))
    return [
        (identifier, labels.names[label], int(given) if known else "", int(not given), score)
        for identifier, label, known, given, score in zip(
            *map(np.ndarray.tolist, columns), strict=True
        )
    ]


def _class_lines(
    ids: np.ndarray, labels: Labels, beliefs: np.ndarray, entries: np.ndarray, top: int
) -> list[Line]:
    """A given class is scored by the chance that it is wrong, whichever other class is right."""
    others = np.where(labels.values, -np.inf, beliefs)
    suggested = others.argmax(1)
    accused = np.where(labels.labelled, labels.classes, suggested)
    own = accused[:, None] == np.arange(len(labels.names))
    odds = beliefs[own] - logsumexp(np.where(own, -np.inf, beliefs), axis=1)
    change = np.where(labels.labelled, -odds, odds)
    rows = np.flatnonzero(entries[:, 0])
    rows = rows[_highest(change[rows], top)]
    columns = (ids[rows], labels.classes[rows], suggested[rows], _chance(change[rows]))
    names = [*labels.names, ""]
    return [
        (identifier, "class", names[given], names[other], score)
        for identifier, given, other, score in zip(*map(np.ndarray.tolist, columns), strict=True)
    ]


def _highest(values: np.ndarray, top: int) -> np.ndarray:
    """The positions of that many highest values, or of all, in falling order."""
    kept = np.arange(len(values))
    if 0 < top < len(values):
        kept = np.sort(np.argpartition(-values, top)[:top])
    return kept[np.argsort(-values[kept], kind="stable")]


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(expit(log_odds.astype(float)).round(9))
