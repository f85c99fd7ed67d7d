"""Which variables of a file are the views, and which way the samples run.

Structure decides: the axis that the arrays share, and the kind of values. Names only break ties.
"""

from collections.abc import Callable, Sequence
from typing import Any

from mvplatform import Schema, UserError
from mvplatform.builtin.readers.arrays.metadata import label_rank
from mvplatform.builtin.readers.arrays.variables import (
    Variables,
    by_sample,
    hints,
    is_index,
    is_signs,
    is_square,
    size,
    stem,
)
from mvplatform.builtin.readers.options import ArrayOptions
from mvplatform.data import log


def chosen_views(
    found: Variables, options: ArrayOptions, expected: Schema | None
) -> dict[str, str | None]:
    """The variables that the settings name, each with its view's name if they give one."""
    views: dict[str, str | None] = {}
    for view, name in options.named_views():
        if expected and name not in found and not all(x in found for x in name.split("+")):
            if view is None or view not in found:
                continue  # New rows may lack some, or all, of them.
            name = view
        for variable in found.select(name, options.samples):
            if variable in views:
                raise UserError(f"views.views names {variable!r} twice.")
            if view and view in views.values():
                raise UserError(f"views.views: the view {view!r} must be one matrix.")
            views[variable] = view
    if text := [view for view in views if view in found.texts]:
        raise found.unclear(f"`{text[0]}` is text, and cannot be a view.")
    return views


def cell_of_views(found: Variables, taken: Sequence[str], expected: Schema | None) -> list[str]:
    """The entries of the one cell that holds the views, if a cell does."""

    def entries(cell: str) -> list[Any]:
        return [found[name] for name in found.cells[cell] if size(found[name])]

    def holds_features(cell: str) -> bool:
        if set(found.cells[cell]) <= set(taken):
            return False
        named_otherwise = any(hints(cell, role) for role in ("split", "label part", "mask"))
        if named_otherwise and all(map(_is_bookkeeping, entries(cell))):
            return False
        if expected and all(_fits(x, expected) for x in entries(cell)):
            return bool(entries(cell))
        return any(x.ndim > 1 and not is_index(x) for x in entries(cell))

    def is_derived(cell: str) -> bool:
        """Graphs or masks, which files keep beside the views."""
        shapes = {x.shape for x in entries(cell)}
        return len(shapes) == 1 and all(is_square(x) or is_signs(x) for x in entries(cell))

    cells = [cell for cell in found.cells if holds_features(cell)]
    if any(found[name].ndim > 1 and not _is_bookkeeping(found[name]) for name in found.loose()):
        cells = [cell for cell in cells if hints(cell, "views") or not is_derived(cell)]
    cells = _prefer(cells, lambda cell: not is_derived(cell) or hints(cell, "views"))
    if len(cells) > 1 and not any(map(_is_part, cells)):
        cells = _prefer(cells, lambda cell: hints(cell, "views"))
    if len(cells) > 1:
        raise found.unclear(f"Several cells could hold the views: {', '.join(cells)}.")
    return [name for cell in cells for name in found.cells[cell] if name not in taken]


def loose_views(found: Variables, taken: Sequence[str], expected: Schema | None) -> list[str]:
    """The matrices that may be views. Labels and masks with telling names are left out."""
    names = [name for name in found.loose() if name not in taken]
    longest = max((max(found[name].shape) for name in names), default=0)

    def may_be_view(name: str) -> bool:
        array = found[name]
        if expected and expected.view(name.rpartition(".")[2]):
            return True
        if is_like_labels(name, array):
            return False
        if hints(name, "ids") or (hints(name, "split") and _is_bookkeeping(array)):
            return False
        if expected and not hints(name, "mask") and size(array) > 1 and _fits(array, expected):
            return True
        return array.ndim > 1 and size(array) > longest and not is_index(array)

    views = [name for name in names if may_be_view(name)]
    stems = {stem(name) for name in views} - {""}
    return [name for name in names if name in views or stem(name) in stems]


def is_like_labels(name: str, array: Any) -> bool:
    """Whether a vector or a matrix of signs is named as labels are, such as `y_true`."""
    named = hints(name, "label part") or hints(name, "labels")
    return named and (size(array) == max(array.shape) or is_signs(array))


def count_samples(
    found: Variables,
    views: Sequence[str],
    labels: Sequence[str],
    samples: str | None,
    expected: Schema | None,
) -> int:
    """The length of the axis that all views share."""
    arrays = {name: found[name] for name in views if size(found[name])}
    if not arrays:
        raise found.unclear("No variable looks like a view.")
    shared = set.intersection(*(_lengths(x, samples, bool(expected)) for x in arrays.values()))
    first = next(iter(arrays.values())).shape
    counts = sorted(shared, key=lambda count: count != first[0])
    if expected:
        widths = {view.features for view in expected.views}
        fitting = {n: sum(size(x) // n in widths for x in arrays.values()) for n in counts}
        counts = [count for count in counts if fitting[count] == max(fitting.values())]
    if not counts:
        raise found.unclear(f"The views have different lengths: {found.shapes(arrays)}.")
    if samples or expected:
        return counts[0]
    if labelled := [n for n in counts for name in labels if n in found[name].shape]:
        return labelled[0]
    others = [name for name in [*found.numbers, *found.texts] if name not in views]
    ranks = {n: max((label_rank(found, name, n) for name in others), default=0) for n in counts}
    counts = [count for count in counts if ranks[count] == max(ranks.values())]
    if len(counts) > 1 and counts[0] < counts[1]:
        raise found.unclear(f"There may be {counts[0]} samples in rows, or {counts[1]} in columns.")
    if not ranks[counts[0]] and (len(counts) > 1 or counts[0] != first[0]):
        side, other = ("rows", "columns") if counts[0] == first[0] else ("columns", "rows")
        log.warning(
            "Reading %d samples in %s. If they are in %s, --set views.samples=%s.",
            *(counts[0], side, other, other),
        )
    return counts[0]


def in_rows(found: Variables, views: Sequence[str], count: int, samples: str | None) -> list[Any]:
    """Each view as (samples, features). A square one lies as the others do."""
    shapes = [found[name].shape for name in views if found[name].ndim > 1]
    lie = {shape[0] == count for shape in shapes if shape[0] != shape[-1]}
    columns = samples == "columns" or (samples is None and lie == {False})
    return [by_sample(found[name], count, columns) for name in views]


def _lengths(array: Any, samples: str | None, may_be_one_row: bool) -> set[int]:
    if array.ndim == 1:
        return {len(array), 1} if may_be_one_row else {len(array)}
    rows, columns = array.shape[0], array.shape[-1]
    return {"rows": {rows}, "columns": {columns}, None: {rows, columns}}[samples]


def _fits(array: Any, expected: Schema) -> bool:
    widths = {size(array) // count for count in _lengths(array, None, True)}
    return any(view.features in widths for view in expected.views)


def _is_bookkeeping(array: Any) -> bool:
    return array.ndim == 1 or is_signs(array) or is_index(array)


def _is_part(name: str) -> bool:
    return "train" in name.lower() or "test" in name.lower()


def _prefer(items: list[str], test: Callable[[str], bool]) -> list[str]:
    return [item for item in items if test(item)] or items
