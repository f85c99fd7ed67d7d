"""What a file keeps beside its views: labels, a mask of present views, names and ids."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvplatform import Labels, UserError
from mvplatform.builtin.readers.arrays.variables import (
    MAX_VIEWS,
    Variables,
    by_sample,
    hints,
    is_signs,
    is_whole,
)
from mvplatform.builtin.readers.options import ArrayOptions
from mvplatform.builtin.readers.tables.cells import BLANKS
from mvplatform.data import (
    about,
    as_kind,
    blank_rows,
    class_labels,
    group_numbers,
    is_sparse,
    log,
    matrix_labels,
    number_labels,
    refuse_many_classes,
    repeated,
    some,
    untick,
)

MATRIX, VECTOR, PARTLY_NAMED, NAMED = 1, 2, 3, 4


def label_rank(found: Variables, name: str, count: int) -> int:
    """How surely a variable holds the labels of `count` samples: 0 if it cannot."""
    array = found[name]
    if count not in (array.shape[0], array.shape[-1]) or array.ndim > 2 or 0 in array.shape:
        return 0
    is_vector = 1 in array.shape or array.ndim == 1
    if name not in found.texts and not (is_whole(array) if is_vector else is_signs(array)):
        return 0
    if hints(name, "labels"):
        return NAMED
    if any(hints(name, role) for role in ("mask", "split", "ids")):
        return 0
    if is_vector and not 1 < len(np.unique(array)) <= count / 2:
        return 0
    if hints(name, "label part"):
        return PARTLY_NAMED
    return VECTOR if is_vector else MATRIX


def find_labels(found: Variables, names: Sequence[str], count: int) -> str | None:
    """The one among these variables that holds the labels. Equal copies count as one."""
    ranks = {name: label_rank(found, name, count) for name in names}
    top = max(ranks.values(), default=0)
    for name in names:
        if top < PARTLY_NAMED and hints(name, "labels") and max(found[name].shape) > 1:
            return name  # Reading it says what is wrong with it.
    if not top:
        return None
    best = [name for name in names if ranks[name] == top]
    if not all(_equal(found[best[0]], found[name]) for name in best[1:]):
        raise found.unclear(f"Several variables could hold the labels: {', '.join(best)}.")
    others = [name for name in names if name not in best and ranks[name] > MATRIX]
    if others or top == MATRIX:
        also = f", not {some(others)}" if others else ""
        log.warning("Reading %r as the labels%s. --set views.labels=NAME chooses.", best[0], also)
    return best[0]


def _equal(first: Any, second: Any) -> bool:
    first, second = (x.toarray() if is_sparse(x) else x for x in (first, second))
    numeric = "U" not in (first.dtype.kind, second.dtype.kind)
    return np.array_equal(first, second, equal_nan=numeric)


def read_labels(found: Variables, name: str, count: int, options: ArrayOptions) -> Labels:
    array = found[name]
    with about(f"`{name}`"):
        if array.ndim > 2 or 0 in array.shape:
            raise UserError(f"Labels are a vector or a matrix, unlike {found.shapes([name])}.")
        array = by_sample(array, count, options.samples == "columns")
        numeric = name in found.numbers and (options.label_kind == "numbers" or not is_whole(array))
        one_label = options.label_kind == "multilabel" and name in found.numbers and is_signs(array)
        if options.zero and (numeric or (array.shape[1] == 1 and not one_label)):
            raise UserError("views.zero applies only to a matrix of labels. Leave it out.")
        if numeric:
            labels = number_labels(array, [name] if array.shape[1] == 1 else ())
            return replace(
                labels, names=find_names(found, "label names", array.shape[1]) or labels.names
            )
        if name in found.numbers and options.zero != "unknown":
            array = untick(array, f"`{name}`")
        if name in found.texts:
            array = _without_blanks(array, name)
        if array.shape[1] == 1 and not one_label:
            if options.label_kind is None:
                refuse_many_classes(array[array == array], name)
            labels = class_labels(array[:, 0])
        else:
            labels = matrix_labels(array, zero=options.zero)
        one_hot = len(labels.names) > 1 and labels.known.all() and (labels.values.sum(1) == 1).all()
        labels = as_kind(labels, options.label_kind or ("classes" if one_hot else None))
    names = find_names(found, "label names", len(labels.names), exclude=name)
    return replace(labels, names=names) if names else labels


def _without_blanks(names: np.ndarray, variable: str) -> np.ndarray:
    """`nan` is what NumPy makes of a missing value among texts."""
    blank = np.isin(np.char.lower(names), list(BLANKS - {""}))
    if blank.any():
        log.warning(f"`{variable}`: {some(np.unique(names[blank]))} is read as unknown.")
    return np.where(blank, "", names)


def find_names(found: Variables, role: str, count: int, exclude: str = "") -> tuple[str, ...]:
    """The one list of `count` distinct texts whose own name suggests this role."""
    lists = [
        tuple(texts.tolist())
        for name, texts in found.texts.items()
        if len(texts) == count and name != exclude and hints(name, role)
    ]
    return lists[0] if len(lists) == 1 and all(lists[0]) and not repeated(lists[0]) else ()


def find_ids(found: Variables, count: int, groups: str | None) -> tuple[str | None, np.ndarray]:
    """The variable that holds the ids, and the ids."""
    for name in [*found.texts, *found.loose()]:
        if hints(name, "ids") and name != groups and found[name].shape in ((count,), (count, 1)):
            ids = found[name].ravel()
            if twice := repeated(ids.tolist()):
                raise UserError(f"`{name}` has duplicate ids: {some(twice)}.")
            whole = ids.dtype.kind == "f" and is_whole(ids) and (np.abs(ids) < 2**63).all()
            return name, np.asarray(ids.astype(np.int64) if whole else ids)
    return None, np.arange(count)


def read_groups(found: Variables, name: str, ids: np.ndarray) -> np.ndarray:
    if found[name].shape not in ((len(ids),), (len(ids), 1), (1, len(ids))):
        raise UserError(
            f"views.groups must name a vector with an entry for each of the {len(ids):,} samples, "
            f"unlike {found.shapes([name])}."
        )
    return group_numbers(found[name].ravel().tolist(), ids, name)


def as_mask(found: Variables, name: str, count: int) -> np.ndarray | None:
    """The variable as (samples, views) bool, if it is a narrow matrix of 0 and 1."""
    array = found[name]
    if name in found.texts or array.ndim > 2 or count not in array.shape or 0 in array.shape:
        return None
    array = by_sample(array, count)
    if array.shape[1] > MAX_VIEWS:
        return None
    array = array.toarray() if is_sparse(array) else array
    return np.asarray(array == 1) if ((array == 0) | (array == 1)).all() else None


def explained_by(mask: np.ndarray, views: Sequence[Any]) -> np.ndarray | None:
    """(samples, views) bool: which views are present, if this mask marks rows filled with zeros.

    It may mark the present views or the missing ones, and its columns may lie in any order.
    """
    if mask.shape[1] < 2 or not views or not (mask.any(1).all() or (~mask).any(1).all()):
        return None
    filled = np.column_stack([((x != 0).sum(1) > 0) & ~blank_rows(x) for x in views])
    for missing in (~mask, mask):
        fits = ~(missing.T @ filled)  # (mask columns, views): it marks no row that has values.
        best = (fits * missing.sum(0)[:, None]).argmax(0)
        present = ~(missing[:, best] & fits[best, np.arange(len(views))])
        if fits.any(1).sum() >= min(mask.shape[1], len(views)) and not present.all():
            return np.asarray(present)
    return None
