"""Columns that alone give the labels, and so are likely to have been made from them."""

from typing import Any

import numpy as np

from mvplatform.data.dataset import Dataset, Labels, View

_STAGES = (48, 512, None)
"""Numbers of rows. A few rule most columns out, so that few are read in full."""
_BLOCK_CELLS = 1 << 20
_CHANCE = 0.001


def find_leaks(data: Dataset) -> list[tuple[str, str]]:
    """Return the view and the name of each column from which a label follows exactly."""
    if data.labels is None:
        return []
    return [
        (view.name, view.columns[at] if view.columns else str(at))
        for view in data.views
        if view.kind == "numbers"
        for at in _leaking(view, data.labels)
    ]


def _leaking(view: View, labels: Labels) -> list[int]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels.labelled[view.rows]))
    if len(rows) < 2:
        return []
    tests = {"classes": (_sorts_classes, _marks_a_label), "multilabel": (_marks_a_label,)}
    # Each stage has a row of every label, or columns of zeros would pass for the rare ones.
    examples, found = rows[labels.values[view.rows[rows]].argmax(0)], set()
    for test in tests.get(labels.kind, (_orders_a_target,)):
        columns = np.arange(view.features)
        for count in _STAGES:
            chance = _chances(test, view, np.union1d(rows[:count], examples), columns, labels)
            limit = np.inf if count else _CHANCE / view.features
            if not len(columns := columns[chance < limit]):
                break
        found |= set(columns.tolist())
    return sorted(found)


def _chances(
    test: Any, view: View, rows: np.ndarray, columns: np.ndarray, labels: Labels
) -> np.ndarray:
    truth, step = labels.take(view.rows[rows]), 1 + _BLOCK_CELLS // len(rows)
    parts = [columns[at : at + step] for at in range(0, len(columns), step)]
    if view.is_sparse:
        values = view.values[rows].tocsc()
        blocks = (values[:, part].toarray() for part in parts)
    elif len(rows) < len(view.rows) / 2:
        blocks = (view.values[np.ix_(rows, part)] for part in parts)
    else:
        blocks = (view.values[:, part][rows] for part in parts)
    return np.concatenate([test(block, truth) for block in blocks])


# Each test gives, for each column, the chance that an unrelated one would fit these rows as well,
# or infinity if it does not fit them.


def _sorts_classes(cells: np.ndarray, truth: Labels) -> np.ndarray:
    """Each class has its own range of values, or each value has one class."""
    order = np.argsort(cells, axis=0)
    cells, classes = np.take_along_axis(cells, order, 0), truth.classes[order]
    filled, tied = cells[1:] == cells[1:], cells[1:] == cells[:-1]
    changes = (classes[1:] != classes[:-1]) & filled
    in_ranges = changes.sum(0) < truth.values.any(0).sum()
    are_codes = (cells == np.round(cells))[:-1].all(0, where=filled)
    agreements = np.where(in_ranges, (filled & ~changes).sum(0), tied.sum(0))
    chance = np.square(truth.frequencies.astype(float)).sum() ** agreements
    # A column that covers one class, or whose values seldom recur, gives nothing away.
    chance[~changes.any(0) | (2 * agreements < filled.sum(0))] = 1
    return np.where((in_ranges | are_codes) & ~(tied & changes).any(0), chance, np.inf)


def _marks_a_label(cells: np.ndarray, truth: Labels) -> np.ndarray:
    """The column is 1 just where one label applies, and else 0 or -1."""
    chance = np.full(cells.shape[1], np.inf)
    signs = np.flatnonzero(((cells == 1) | (cells == 0) | (cells == -1) | (cells != cells)).all(0))
    on, off = ((test(cells[:, signs], 0.5)).T.astype("f4") for test in (np.greater, np.less))
    positive, negative = truth.values.astype("f4"), (truth.known & ~truth.values).astype("f4")
    hits, misses = on @ positive, off @ negative
    fits = (on @ negative + off @ positive == 0) & positive.any(0)
    for at, label in np.argwhere(fits):
        both = np.array([hits[at, label], misses[at, label]], float)
        fit = np.prod((both / max(1, both.sum())) ** both) * len(truth.names)
        chance[signs[at]] = min(chance[signs[at]], fit)
    return chance


def _orders_a_target(cells: np.ndarray, truth: Labels) -> np.ndarray:
    """The column rises or falls with one target, as its copy or its logarithm does."""
    chance = np.full(cells.shape[1], np.inf)
    for target, known in zip(truth.values.T, truth.known.T, strict=True):
        order = np.flatnonzero(known)[np.argsort(target[known])]
        with np.errstate(invalid="ignore"):
            steps = np.sign(np.diff(cells[order].astype(float), axis=0))
        due = np.sign(np.diff(target[order]))[:, None]
        fits = [((steps == due * way) | (steps != steps)).all(0) for way in (1, -1)]
        evidence = 0.5 ** (steps == steps).sum(0) if due.any() else 1
        chance = np.minimum(chance, np.where(fits[0] | fits[1], evidence, np.inf))
    return chance
