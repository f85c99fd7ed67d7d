"""Reading and writing the .mat layout of fold files."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvplatform import UserError
from mvplatform.data import about, is_sparse
from mvplatform.evaluation import Fold


def read_folds(path: Path, samples: int, views: int, labels: int) -> list[Fold]:
    """The folds of this file, or a `UserError` if they were made for other data."""
    from mvplatform.builtin.readers.arrays.mat import read_mat

    with about(path):
        variables = read_mat(path)
    views_key = "folds_data" if "folds_data" in variables else "folds"
    if views_key not in variables:
        raise UserError(
            f"{path} is not a fold file: it has neither `folds_data` nor `folds`. "
            f"It holds: {', '.join(variables) or 'nothing'}."
        )
    count = len(_entries(variables[views_key]))

    def each_fold(key: str) -> list[Any]:
        entries = _entries(variables[key]) if key in variables else [None] * count
        if len(entries) != count or not count:
            raise UserError(f"{path}: `{key}` has {len(entries)} folds, and `{views_key}` {count}.")
        return entries

    def masks(key: str, columns: int, what: str) -> list[Any]:
        shape = (samples, columns)
        return [_mask(entry, shape, f"{path}: `{key}`", what) for entry in each_fold(key)]

    present = masks(views_key, views, "views")
    known = masks("folds_label", labels, "labels")
    noisy = masks("folds_noisy_label", labels, "labels")
    orders = zip(each_fold("folds_sample_index"), each_fold("folds_split_sizes"), strict=True)
    splits = [_split(order, sizes, samples, path) for order, sizes in orders]
    return [Fold(present[k], known[k], *splits[k], noisy[k]) for k in range(count)]


def write_folds(path: Path, folds: Sequence[Fold]) -> None:
    """Write the published layout, with two more variables only where it cannot say enough."""
    from scipy.io import savemat

    samples = len(folds[0].present)
    cells: dict[str, list[Any]] = {
        "folds" if folds[0].train is None else "folds_data": [fold.present for fold in folds],
        "folds_label": [fold.known for fold in folds],
        "folds_noisy_label": [fold.labels for fold in folds],
    }
    if folds[0].train is not None:
        splits: list[Any] = [(fold.train, fold.validation, fold.test) for fold in folds]
        cells["folds_sample_index"] = [_order(split, samples) for split in splits]
        sizes = [[len(rows) for rows in split] for split in splits]
        if any(given != _published_sizes(samples) for given in sizes):
            cells["folds_split_sizes"] = sizes
    variables = {key: _cell(entries) for key, entries in cells.items() if entries[0] is not None}
    savemat(path, variables, appendmat=False, do_compression=True)


def _entries(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]  # A cell of one entry arrives unwrapped.


def _mask(entry: Any, shape: tuple[int, int], where: str, what: str) -> np.ndarray | None:
    if entry is None:
        return None
    mask: Any = entry if is_sparse(entry) else np.asarray(entry)
    if [size for size in mask.shape if size != 1] != [size for size in shape if size != 1]:
        raise UserError(
            f"{where} is {' x '.join(map(str, mask.shape))}, but the data has {shape[0]} samples "
            f"x {shape[1]} {what}. The fold file was made for other data."
        )
    mask = mask.toarray() if is_sparse(mask) else mask
    if not ((mask == 0) | (mask == 1)).all():
        raise UserError(f"{where} is not a mask: it holds values other than 0 and 1.")
    return np.ascontiguousarray(mask.reshape(shape), dtype=bool)


def _split(order: Any, sizes: Any, samples: int, path: Path) -> tuple[Any, Any, Any]:
    if order is None:
        return None, None, None
    order = np.ravel(order)
    if order.dtype.kind not in "iuf" or not np.array_equal(np.sort(order), np.arange(samples) + 1):
        raise UserError(
            f"{path}: `folds_sample_index` must list the rows 1 to {samples} once each. "
            f"It has {len(order)} entries."
        )
    sizes = np.ravel(_published_sizes(samples) if sizes is None else sizes)
    if len(sizes) != 3 or not np.isin(sizes, np.arange(samples + 1)).all() or sum(sizes) > samples:
        raise UserError(
            f"{path}: `folds_split_sizes` is {sizes}, which cannot split {samples} rows."
        )
    train, validation, test, _ = np.split(order.astype(np.int64) - 1, np.cumsum(sizes, dtype=int))
    return train, validation, test


def _published_sizes(samples: int) -> list[int]:
    train = math.ceil(0.7 * samples)
    validation = min(math.ceil(0.15 * samples), samples - train)
    return [train, validation, samples - train - validation]


def _order(split: Sequence[np.ndarray], samples: int) -> np.ndarray:
    used = np.concatenate(split).astype(np.int64)
    return np.concatenate([used, np.setdiff1d(np.arange(samples), used)]) + 1


def _cell(entries: Sequence[Any]) -> np.ndarray:
    cell = np.empty((1, len(entries)), dtype=object)
    for number, entry in enumerate(map(np.asarray, entries)):
        cell[0, number] = entry.astype(np.uint8) if entry.dtype == bool else entry
    return cell
