"""Giving cells the values of other rows, in dense, sparse and raw views alike."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mvplatform import Dataset


def donors(count: int, rng: np.random.Generator) -> np.ndarray:
    """A permutation in which no row stays in its place, unless it is the only one."""
    order, found = rng.permutation(count), np.empty(count, int)
    found[order] = np.roll(order, 1)
    return found


def with_cells_from(values: Any, rows: np.ndarray, columns: np.ndarray, source: np.ndarray) -> Any:
    """The matrix with each of these cells taken from its `source` row. A dense one is changed."""
    if isinstance(values, np.ndarray):
        values[rows, columns] = values[source, columns]
        return values
    if not len(rows):
        return values
    # Rebuilt and not subtracted, since a blank cell would stay blank.
    old, shape = values.tocoo(), values.shape
    places = np.ravel_multi_index((rows, columns), shape)
    old.data = np.where(np.isin(np.ravel_multi_index(old.coords, shape), places), 0, old.data)
    return old.tocsr() + sparse.csr_array((values[source, columns], (rows, columns)), shape)


def with_values(data: Dataset, values: list[Any]) -> Dataset:
    pairs = zip(data.views, values, strict=True)
    return replace(data, views=tuple(replace(view, values=x) for view, x in pairs))
