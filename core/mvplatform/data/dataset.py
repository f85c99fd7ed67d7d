"""Multi-view data in which whatever is hidden is absent, not masked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xxhash

from mvplatform.data.decisions import Decisions

_HASH_BLOCK = 1 << 20
_TILE = 256
_MAX_OFFSET = 4096
"""A column further from 0 than this many times its range keeps under 12 bits in float32."""

ViewKind = Literal["numbers", "text", "images"]


@dataclass(frozen=True, eq=False)
class View:
    """The observed rows of one view."""

    name: str
    """The name of the view, by which new data is matched to a saved model."""
    values: Any
    """(observed, features): an array of any real type, or a `csr_array`. NaN is a blank cell."""
    rows: np.ndarray
    """(observed,): the ascending row numbers that have this view."""
    columns: tuple[str, ...] | None = None
    """The names of the features, if the data gives them."""
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """For each text column, by position, the texts that its cells number from 0."""
    kind: ViewKind = "numbers"
    """A view of `text` holds an object array of strings, and one of `images` holds paths or the
    bytes of files. A transform must turn such a raw view into numbers."""

    @property
    def features(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of its columns, which are their numbers if the data gave none."""
        return self.columns or tuple(map(str, range(self.features)))

    def column(self, position: int) -> str:
        """Return the words by which a message names this column."""
        return repr(self.columns[position]) if self.columns else str(position)

    def cells(self, position: int) -> np.ndarray:
        """Return a text column's strings, or a raw view's cells, with None for each blank."""
        if self.kind != "numbers":
            return np.asarray(self.values[:, position])
        codes = np.nan_to_num(self.values[:, position].astype(float), nan=-1).astype(int)
        return np.array([*self.categories[position], None], object)[codes]

    def offsets(self) -> np.ndarray | None:
        """Return what to subtract from each column so that float32 keeps its variation.

        It is the minimum of a column that lies very far from 0, and 0 for the others.
        """
        values = self.values
        if self.is_sparse or self.kind != "numbers" or values.itemsize < 4 or not values.size:
            return None
        low, high = (extreme.reduce(values).astype(float) for extreme in (np.fmin, np.fmax))
        with np.errstate(invalid="ignore", over="ignore"):
            far = (high > low) & (np.abs(low) > _MAX_OFFSET * (high - low))
        far[list(self.categories)] = False
        return np.where(far, low, 0) if far.any() else None

    def keep(self, observed: np.ndarray) -> View:
        """Return the view with only the observed rows that this mask or index selects."""
        return replace(self, values=self.values[observed], rows=self.rows[observed])


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of each sample, and which of them are known. Classes are one-hot rows."""

    kind: str
    """`multilabel`, `classes`, `numbers`, or a kind of target that a plugin's task defines."""
    names: tuple[str, ...]
    """The name of each label, class or target."""
    values: np.ndarray
    """(samples, labels): bool for labels and classes, else float64. It is 0 where unknown."""
    known: np.ndarray
    """(samples, labels) bool. With classes, a row is known whole or not at all."""
    listed: bool = False
    """Whether each row listed its labels, so that any label not among `names` is negative."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "known", np.ascontiguousarray(self.known, dtype=bool))
        if self.kind in ("multilabel", "classes"):
            values = np.logical_and(self.values, self.known, order="C")
        else:
            values = np.ascontiguousarray(np.where(self.known, self.values, 0), np.float64)
        object.__setattr__(self, "values", values)

    @classmethod
    def from_classes(cls, classes: np.ndarray, names: Sequence[str]) -> Labels:
        """Make class labels from each sample's position in `names`, which is -1 if unknown."""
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
    """The views, each of which holds only the rows that have it."""
    labels: Labels | None = None
    """The labels, or None if there are none or the model may not see them."""
    groups: np.ndarray | None = None
    """(samples,): rows with the same value, such as a patient's visits, are never split."""
    weights: np.ndarray | None = None
    """(samples,): each row's weight in a fit, or None if all are equal. Scores ignore it."""
    decisions: Decisions = field(default_factory=Decisions)
    """How its reader understood the file. A selection of rows does not keep them."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def present(self) -> np.ndarray:
        """(samples, views) bool: whether each sample has each view."""
        present = np.zeros((len(self), len(self.views)), dtype=bool)
        for number, view in enumerate(self.views):
            present[view.rows, number] = True
        return present

    @property
    def bytes(self) -> int:
        """The memory that its features take, less any sparse indices."""
        return sum(view.values.size * view.values.dtype.itemsize for view in self.views)

    def take(self, rows: np.ndarray) -> Dataset:
        """Return a data set of these distinct rows, in this order and numbered from 0."""
        views = []
        for number, view in enumerate(self.views):
            new_rows = np.flatnonzero(self.present[rows, number])
            values = view.values[np.searchsorted(view.rows, rows[new_rows])]
            views.append(replace(view, values=values, rows=new_rows))
        labels = self.labels.take(rows) if self.labels else None
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Dataset(self.ids[rows], tuple(views), labels, groups, weights)

    def positions(self, ids: np.ndarray) -> np.ndarray:
        """Return the row numbers of these ids."""
        number = {item: row for row, item in enumerate(self.ids.tolist())}
        return np.array([number[item] for item in ids.tolist()], np.int64)

    def keep_views(self, present: np.ndarray) -> Dataset:
        """Drop each view from the rows where this (samples, views) mask is False."""
        views = (view.keep(present[view.rows, number]) for number, view in enumerate(self.views))
        return replace(self, views=tuple(views))

    def without_labels(self) -> Dataset:
        return replace(self, labels=None)

    def join(self, other: Dataset) -> Dataset:
        """Return these rows followed by those of `other`, whose labels count as unknown."""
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
        groups = None
        if self.groups is not None and other.groups is not None:
            groups = np.concatenate([self.groups, other.groups])
        weights = None if self.weights is None else np.append(self.weights, np.ones(len(other)))
        return Dataset(np.concatenate([self.ids, other.ids]), tuple(views), labels, groups, weights)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids, views and labels, whatever file or number type held it."""
        digest = xxhash.xxh3_128("\0".join(map(str, self.ids.tolist())).encode())
        for view in self.views:
            about = (view.name, view.values.shape, view.columns, dict(view.categories))
            digest.update(repr(about).encode())
            indices = (view.values.indptr, view.values.indices) if view.is_sparse else ()
            for index in (view.rows, *indices):
                digest.update(index.astype(np.int64).tobytes())
            for chunk in _content(view):
                digest.update(chunk)
        if labels := self.labels:
            digest.update(repr((labels.kind, labels.names)).encode())
            digest.update(np.packbits([labels.values != 0, labels.known]).tobytes())
            digest.update(b"" if labels.values.dtype == bool else labels.values.tobytes())
        digest.update(b"" if self.weights is None else self.weights.astype(float).tobytes())
        return digest.hexdigest()


def cell_digest(cell: Any) -> bytes:
    """A hash of one raw cell. An image counts by its content, not by its path."""
    if isinstance(cell, Path):
        about = cell.stat()
        return _file_digest(cell, about.st_ino, about.st_size, about.st_ctime_ns)
    return xxhash.xxh3_128_digest(cell if isinstance(cell, bytes) else repr(cell).encode())


@lru_cache(1 << 20)
def _file_digest(path: Path, *version: int) -> bytes:
    """A run asks for the hash of each image in every fold, and reads the file once."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(_HASH_BLOCK):
            digest.update(block)
    return digest.digest()


def _content(view: View) -> Iterator[Any]:
    if view.kind != "numbers":
        yield from map(cell_digest, view.values.flat)
        return
    cells = view.values.data[:, None] if view.is_sparse else view.values
    step = max(_TILE, _HASH_BLOCK // max(1, cells.shape[1]))
    for start in range(0, len(cells), step):
        yield _row_major(cells[start : start + step]).data
    if (offsets := view.offsets()) is not None:
        yield cells[:, offsets != 0].astype(np.float64).tobytes()


def _row_major(block: np.ndarray) -> np.ndarray:
    """As float32. Columns stored apart, as in .mat files, are copied in cache-sized tiles."""
    if block.strides[1] <= block.strides[0]:
        return np.ascontiguousarray(block, np.float32)
    copy = np.empty(block.shape, np.float32)
    for start in range(0, block.shape[1], _TILE):
        copy[:, start : start + _TILE] = block[:, start : start + _TILE]
    return copy
