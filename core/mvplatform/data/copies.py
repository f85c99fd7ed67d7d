"""Rows that are copies of one another, which a split must keep together."""

from dataclasses import replace

import numpy as np
import xxhash

from mvplatform.data.dataset import Dataset, View, cell_digest

_BLOCK_CELLS = 1 << 20
_REFERENCE_ROWS = 1000
_CHANCE = 0.001
"""A row is a copy if independent columns would repeat it less often than this."""


def with_copies_grouped(data: Dataset) -> Dataset:
    """Put each set of duplicate rows in one group, merged with the data's own groups."""
    if (originals := find_copies(data)) is None:
        return data
    if data.groups is None:
        return replace(data, groups=originals)
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    _, first, number = np.unique(data.groups, return_index=True, return_inverse=True)
    ends = (np.tile(np.arange(len(data)), 2), np.concatenate([originals, first[number]]))
    links = sparse.coo_array((np.ones(2 * len(data)), ends), (len(data),) * 2)
    return replace(data, groups=connected_components(links, directed=False)[1])


def find_copies(data: Dataset) -> np.ndarray | None:
    """(rows,): the first row of which each is a copy, or its own number. None if there are none.

    Rows that agree by chance, as a few ratings or flags do, are not copies.
    """
    _, first, kind, counts = np.unique(
        row_hashes(data), axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if not len(repeats := np.flatnonzero(counts > 1)):
        return None
    sample = np.random.default_rng(0).permutation(first)[:_REFERENCE_ROWS]
    pairs = zip(data.take(first[repeats]).views, data.take(sample).views, strict=True)
    surprise = np.zeros(len(repeats))
    for view, reference in pairs:
        surprise[view.rows] += _surprise(view, reference)
    is_copy = np.zeros(len(first), bool)
    is_copy[repeats] = surprise > np.log(len(data) / _CHANCE)
    return np.where(is_copy[kind], first[kind], np.arange(len(data))) if is_copy.any() else None


def row_hashes(data: Dataset) -> np.ndarray:
    """(rows, views): equal where two rows hold the same in a view, and 0 where it is absent."""
    hashes, digest = np.zeros(data.present.shape, np.uint64), xxhash.xxh3_64_intdigest
    for number, view in enumerate(data.views):
        x, step = view.values, max(1, _BLOCK_CELLS // max(1, view.features))
        if view.kind != "numbers":
            found = [digest(b"".join(map(cell_digest, row))) for row in x]
        elif view.is_sparse:
            spans = map(slice, x.indptr[:-1], x.indptr[1:])
            found = [digest(x.indices[at].tobytes() + x.data[at].tobytes()) for at in spans]
        else:
            blocks = (np.ascontiguousarray(x[at : at + step]) for at in range(0, len(x), step))
            found = [digest(row.data) for block in blocks for row in block]
        hashes[view.rows, number] = found
    return hashes


def _surprise(view: View, reference: View) -> np.ndarray:
    """(observed,): minus the log of the chance of drawing each row, column by column."""
    rows, drawn = len(view.rows), len(reference.rows)
    if view.kind != "numbers":
        # A short answer such as "good" recurs by chance; a photo or a sentence does not.
        return (
            np.array(
                [sum(len(x) if isinstance(x, str) else 99 for x in r if x) for r in view.values]
            )
            / 2
        )
    if view.is_sparse:
        shares = ((reference.values != 0).sum(0) + 1) / (drawn + 1)
        return np.asarray((view.values != 0) @ -np.log(shares))
    surprise = np.zeros(rows)
    for cells, others in zip(view.values.T, np.sort(reference.values.T), strict=True):
        equal = np.searchsorted(others, cells, "right") - np.searchsorted(others, cells)
        # A measurement that no other row shares is far rarer than the sample can show.
        unique = (equal <= 1) & (cells != np.round(cells)) & (cells == cells)
        surprise -= np.log(np.where(unique, _CHANCE, np.maximum(1, equal)) / max(1, drawn))
    return surprise
