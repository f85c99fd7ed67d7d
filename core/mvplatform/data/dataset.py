"""Multi-view data in which whatever is hidden is absent, not masked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import xxhash

_HASH_BLOCK = 1 << 20
_TILE = 256


@dataclass(frozen=True, eq=False)
class View:
    """The observed rows of one view."""

    name: str
    values: Any
    """(observed, features): an array of any real type, or a `csr_array`. NaN is a blank cell."""
    rows: np.ndarray
    """(observed,): the ascending row numbers that have this view."""
    columns: tuple[str, ...] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """For each text column, by position, the texts that its cells number from 0."""

    @property
    def features(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def column(self, position: int) -> str:
        """How a message names a column."""
        return repr(self.columns[position]) if self.columns else str(position)

    def keep(self, observed: np.ndarray) -> View:
        """Only the observed rows that this mask or index selects."""
        return replace(self, values=self.values[observed], rows=self.rows[observed])


@dataclass(frozen=True, eq=False)
class Labels:
    """Which entries are known, and nothing of the others. Classes are one-hot rows."""

    kind: Literal["multilabel", "classes"]
    names: tuple[str, ...]
    values: np.ndarray
    """(samples, labels) bool: False wherever the entry is unknown."""
    known: np.ndarray
    """(samples, labels) bool. With classes, a row is known whole or not at all."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "known", np.ascontiguousarray(self.known, dtype=bool))
        object.__setattr__(self, "values", np.logical_and(self.values, self.known, order="C"))

    @classmethod
    def from_classes(cls, classes: np.ndarray, names: Sequence[str]) -> Labels:
        """From each sample's position in `names`, or -1 where it has no class."""
        values = classes[:, None] == np.arange(len(names))
        known = np.broadcast_to((classes >= 0)[:, None], values.shape)
        return cls("classes", tuple(names), values, known)

    @property
    def classes(self) -> np.ndarray:
        """(samples,): each sample's class number, or -1."""
        return np.where(self.labelled, self.values.argmax(1), -1)

    @property
    def labelled(self) -> np.ndarray:
        """(samples,) bool: the rows with a known entry."""
        return np.asarray(self.known.any(1))

    @property
    def frequencies(self) -> np.ndarray:
        """(labels,): the share of each label's known entries that are positive."""
        return np.asarray(self.values.sum(0) / np.maximum(1, self.known.sum(0)), np.float32)

    def take(self, rows: np.ndarray) -> Labels:
        return replace(self, values=self.values[rows], known=self.known[rows])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples with some of their views and some of their labels."""

    ids: np.ndarray
    """(samples,): the data's own ids, else row numbers from 0."""
    views: tuple[View, ...]
    labels: Labels | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def present(self) -> np.ndarray:
        """(samples, views) bool."""
        present = np.zeros((len(self), len(self.views)), dtype=bool)
        for number, view in enumerate(self.views):
            present[view.rows, number] = True
        return present

    @property
    def bytes(self) -> int:
        """The memory that its features take, less any sparse indices."""
        return sum(view.values.size * view.values.dtype.itemsize for view in self.views)

    def take(self, rows: np.ndarray) -> Dataset:
        """These distinct rows, in this order, numbered from 0."""
        views = []
        for number, view in enumerate(self.views):
            new_rows = np.flatnonzero(self.present[rows, number])
            values = view.values[np.searchsorted(view.rows, rows[new_rows])]
            views.append(replace(view, values=values, rows=new_rows))
        labels = self.labels.take(rows) if self.labels else None
        return Dataset(self.ids[rows], tuple(views), labels)

    def keep_views(self, present: np.ndarray) -> Dataset:
        """Drop each view from the rows where this (samples, views) mask is False."""
        views = (view.keep(present[view.rows, number]) for number, view in enumerate(self.views))
        return replace(self, views=tuple(views))

    def without_labels(self) -> Dataset:
        return replace(self, labels=None)

    def join(self, other: Dataset) -> Dataset:
        """These rows, then those of `other`, whose labels count as unknown."""
        from scipy import sparse

        views = []
        for mine, theirs in zip(self.views, other.views, strict=True):
            stack = sparse.vstack if mine.is_sparse else np.vstack
            rows = np.concatenate([mine.rows, theirs.rows + len(self)])
            views.append(replace(mine, values=stack([mine.values, theirs.values]), rows=rows))
        labels = self.labels
        if labels:
            below = ((0, len(other)), (0, 0))
            values, known = np.pad(labels.values, below), np.pad(labels.known, below)
            labels = replace(labels, values=values, known=known)
        return Dataset(np.concatenate([self.ids, other.ids]), tuple(views), labels)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever file or number type held it."""
        digest = xxhash.xxh3_128("\0".join(map(str, self.ids.tolist())).encode())
        for view in self.views:
            about = (view.name, view.values.shape, view.columns, dict(view.categories))
            digest.update(repr(about).encode())
            indices = (view.values.indptr, view.values.indices) if view.is_sparse else ()
            for index in (view.rows, *indices):
                digest.update(index.astype(np.int64).tobytes())
            cells = view.values.data[:, None] if view.is_sparse else view.values
            step = max(_TILE, _HASH_BLOCK // max(1, cells.shape[1]))
            for start in range(0, len(cells), step):
                digest.update(_row_major(cells[start : start + step]).data)
        if self.labels:
            digest.update(repr((self.labels.kind, self.labels.names)).encode())
            digest.update(np.packbits([self.labels.values, self.labels.known]).tobytes())
        return digest.hexdigest()


def _row_major(block: np.ndarray) -> np.ndarray:
    """As float32. Columns stored apart, as in .mat files, are copied in cache-sized tiles."""
    if block.strides[1] <= block.strides[0]:
        return np.ascontiguousarray(block, np.float32)
    copy = np.empty(block.shape, np.float32)
    for start in range(0, block.shape[1], _TILE):
        copy[:, start : start + _TILE] = block[:, start : start + _TILE]
    return copy
