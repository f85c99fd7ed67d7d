"""Dividing rows at random. Classes keep their shares, and a group is never divided."""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from mvplatform.data.dataset import Dataset
from mvplatform.errors import UserError


def split_rows(
    data: Dataset, train: float, validation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Divide the rows into training, validation and test rows, each in ascending order.

    The shares are of the labelled rows. An unlabelled row trains, unless its group is held out.
    """
    # scikit-learn cannot cut three ways by class and group, and refuses a class of one row.
    assert data.labels
    labelled, groups = data.labels.labelled, _group_numbers(data)
    members, first, sizes = np.unique(groups[labelled], return_index=True, return_counts=True)
    order = rng.permutation(len(members))
    if data.labels.kind == "classes":
        classes = data.labels.classes[labelled][first]
        order = order[np.argsort(_place_in_class(classes[order]), kind="stable")]
    counts = [math.ceil(round(share * sizes.sum(), 6)) for share in (train, validation)]
    middles = sizes[order].cumsum() - sizes[order] / 2
    part = np.zeros(groups.max() + 1, int)
    part[members[order]] = np.searchsorted(np.cumsum(counts), middles)
    held_out = [np.flatnonzero((part[groups] == number) & labelled) for number in (1, 2)]
    return np.flatnonzero(part[groups] == 0), held_out[0], held_out[1]


def assign_folds(data: Dataset, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return the fold of each row, from 0 to k - 1. Rare labels are spread over the folds."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    assert data.labels
    labelled, groups = data.labels.labelled, _group_numbers(data)
    if (count := len(np.unique(groups[labelled]))) < k:
        unit = "rows" if data.groups is None else "groups of rows"
        raise UserError(f"{k} folds cannot be made of {count} labelled {unit}. Use fewer folds.")
    groups = rng.permutation(groups.max() + 1)[groups]
    rows = np.flatnonzero(labelled)[np.argsort(groups[labelled], kind="stable")]
    strata = _strata(data)[rows]
    if np.bincount(strata).max() < k:
        strata = np.zeros_like(strata)
    # A group with no label tells nothing of the others, so any fold will do.
    fold = np.arange(groups.max() + 1) % k
    for splitter in (StratifiedKFold if count == len(rows) else StratifiedGroupKFold, GroupKFold):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of rare classes.
            tests = [test for _, test in splitter(k).split(rows, strata, groups[rows])]
        if all(map(len, tests)):
            break
    for number, test in enumerate(tests):
        fold[groups[rows[test]]] = number
    return np.asarray(fold[groups])


def group_blocks(groups: np.ndarray, rows: int = 1 << 30) -> Iterator[np.ndarray]:
    """Yield (groups, size) arrays of about `rows` row numbers, each of groups of one size."""
    _, number, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(number, kind="stable")
    for size in np.unique(sizes).tolist():
        block, step = order[sizes[number[order]] == size].reshape(-1, size), max(1, rows // size)
        yield from np.split(block, np.arange(step, len(block), step))


def _group_numbers(data: Dataset) -> np.ndarray:
    if data.groups is None:
        return np.arange(len(data))
    return np.unique(data.groups, return_inverse=True)[1]


def _strata(data: Dataset) -> np.ndarray:
    """Each row's class or rarest label. Of other targets, only columns of 0 and 1 count."""
    assert data.labels
    if (values := data.labels.values).dtype != bool:
        values = values[:, np.isin(values, (0, 1)).all(0)] == 1
    if not values.size:
        return np.zeros(len(data), int)
    by_rarity = values[:, values.sum(0).argsort(kind="stable")]
    return np.where(by_rarity.any(1), by_rarity.argmax(1) + 1, 0)


def _place_in_class(classes: np.ndarray) -> np.ndarray:
    """From 0 to 1 within each class, so that any cut keeps the classes' proportions."""
    place = np.empty(len(classes))
    for number in np.unique(classes):
        members = np.flatnonzero(classes == number)
        place[members] = (np.arange(len(members)) + 0.5) / len(members)
    return place
