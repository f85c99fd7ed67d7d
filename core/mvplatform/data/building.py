"""From matrices with a row for every sample to views that hold their observed rows only."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy

from mvplatform.data.dataset import Dataset, Labels, View
from mvplatform.data.messages import log, some
from mvplatform.errors import UserError

_PROBE = 64


class Unnamed(str):
    """The name given to a view that came with only a position, as in a list or a cell."""

    @classmethod
    def at(cls, position: int) -> "Unnamed":
        return cls(f"view{position}")


def is_sparse(values: Any) -> bool:
    """Whether this is a sparse matrix. It avoids importing scipy.sparse, which is slow."""
    return hasattr(type(values), "tocsr")


def make_view(name: str, values: Any, present: np.ndarray | None = None, **about: Any) -> View:
    """Make a view from a (samples, features) matrix.

    Rows that are all NaN, or that `present` marks as False, are left out as missing.
    """
    if is_sparse(values):
        values = scipy.sparse.csr_array(values, dtype=np.uint8 if values.dtype == bool else None)
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
    observed = ~blank_rows(values)
    rows = np.flatnonzero(observed if present is None else observed & present)
    if len(rows) < values.shape[0]:
        values = values[rows]
    return View(name, values if is_sparse(values) else narrowest(values), rows, **about)


def absent_view(name: str, features: int = 0, **about: Any) -> View:
    """Make a view of this width that no row has."""
    return View(name, np.empty((0, features), np.float32), np.empty(0, np.int64), **about)


def blank_rows(values: Any) -> np.ndarray:
    """Return a (samples,) mask of the rows that hold nothing but NaN."""
    if values.dtype.kind != "f":
        return np.zeros(values.shape[0], bool)
    if is_sparse(values):
        return np.asarray((values != values).sum(1) == values.shape[1])
    blank = np.isnan(values[:, :1]).all(1)  # Only these rows need a full look.
    blank[blank] = np.isnan(values[blank]).all(1)
    return np.asarray(blank)


def narrowest(values: np.ndarray) -> np.ndarray:
    """Return the same numbers in the smallest type that holds them exactly."""
    if values.dtype == bool:
        return values.view(np.uint8)
    if values.dtype.kind == "f":
        smallest = np.float32 if values.itemsize <= 4 else np.float64
        values = values.astype(smallest, copy=False)
    if not values.size or values.itemsize == 1:
        return values
    corner = values[:_PROBE, :_PROBE]  # It rules most data out without a pass over the rest.
    with np.errstate(invalid="ignore", over="ignore"):
        for kind in (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.float32):
            if np.dtype(kind).itemsize < values.itemsize and _exactly(corner, kind) is not None:
                narrow = _exactly(values, kind)
                if narrow is not None:
                    return narrow
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _exactly(values: np.ndarray, kind: type) -> np.ndarray | None:
    narrow: np.ndarray = np.empty_like(values, dtype=kind)
    source, target = (values.T, narrow.T) if values.flags.f_contiguous else (values, narrow)
    step = max(1, (1 << 16) // source.shape[1])  # Blocks that stay in the cache.
    for start in range(0, len(source), step):
        block, cast = source[start : start + step], target[start : start + step]
        cast[...] = block
        same = cast == block
        if not same.all() and not (kind is np.float32 and (same | np.isnan(block)).all()):
            return None
    return narrow


def tidy(text: str) -> str:
    """Remove the differences that nobody sees in text: padding, kinds of space, accent forms."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\0\u200b").strip()


def repeated(items: Iterable[Any]) -> list[Any]:
    """Return the items that occur more than once."""
    return [item for item, count in Counter(items).items() if count > 1]


def group_numbers(cells: Sequence[Any], ids: np.ndarray, name: str) -> np.ndarray:
    """Number the different values of a group column. Each blank is a group of its own."""
    blank = np.array([cell != cell or cell == "" for cell in cells], bool)
    if blank.all():
        raise UserError(f"views.groups: {name!r} is blank for every sample.")
    if blank.any():
        log.warning(f"Each sample with no {name!r} is a group of its own: {some(ids[blank])}.")
    numbers = np.unique(np.asarray(cells), return_inverse=True)[1]
    return np.where(blank, len(cells) + np.arange(len(cells)), numbers)


def assemble(
    ids: np.ndarray, views: Sequence[View], labels: Labels | None, groups: np.ndarray | None = None
) -> Dataset:
    """Make a `Dataset` of these parts, leaving out the rows that have no view at all."""
    if twice := repeated(view.name for view in views):
        raise UserError(f"Two views have the same name: {some(twice)}.")
    data = Dataset(ids, tuple(views), labels, groups)
    seen = data.present.any(1)
    if not seen.any():
        raise UserError("No row has any view: the data is empty.")
    if seen.all():
        return data
    log.warning("Rows with no view at all are left out: %s.", some(ids[~seen]))
    return data.take(np.flatnonzero(seen))
