"""A data set from the named arrays of a .mat or .npz file."""

from dataclasses import replace
from typing import Any

import numpy as np

from mvplatform import Dataset, Schema, UserError
from mvplatform.builtin.readers.arrays import layout, metadata
from mvplatform.builtin.readers.arrays.metadata import MATRIX, label_rank
from mvplatform.builtin.readers.arrays.variables import (
    Variables,
    hints,
    is_signs,
    is_square,
    size,
    stem,
    stored,
)
from mvplatform.builtin.readers.options import NONE, ArrayOptions
from mvplatform.data import (
    Decisions,
    Part,
    Unnamed,
    absent_view,
    assemble,
    blank_rows,
    log,
    make_view,
    natural,
    repeated,
    some,
    wants_labels,
)


def from_published(
    variables: dict[str, Any], options: ArrayOptions, expected: Schema | None = None
) -> Dataset:
    """From a MATLAB file in any of the layouts that researchers publish."""
    if {"folds", "folds_data"} & variables.keys() and all(x.startswith("folds") for x in variables):
        raise UserError("This is a fold file, which holds masks and no data. Give it as --folds.")
    reading = _Reading(Variables(variables), options, expected)
    found, taken = reading.found, reading.taken
    if reading.chosen:
        reading.take_views(list(reading.chosen))
    elif views := layout.cell_of_views(found, taken, expected):
        reading.take_views(views)
        reading.refuse_labels_among_views()
    else:
        reading.take_loose_views(layout.loose_views(found, taken, expected))
    return reading.dataset()


def from_named(
    variables: dict[str, Any], options: ArrayOptions, expected: Schema | None = None
) -> Dataset:
    """From an .npz file, where each array is a view with its samples in rows, or is `labels`."""
    found = Variables(variables)
    if options.labels is None:
        names = [x for x in variables if hints(x, "labels") and not (expected and expected.view(x))]
        names = [x for x in names if x != options.groups]
        fitting = [x for x in names if any(label_rank(found, x, n) for n in found[x].shape)]
        name = next(iter([x for x in names if x.lower() == "labels"] + fitting), NONE)
        options = options.model_copy(update={"labels": name})
    options = options.model_copy(update={"samples": options.samples or "rows"})
    reading = _Reading(found, options, expected)
    if reading.chosen:
        reading.take_views(list(reading.chosen))
    else:
        views = [x for x in found.numbers if x not in reading.taken and not hints(x, "ids")]
        views = [x for x in views if variables[x].ndim and x.lower() != "labels"]
        known = [x for x in views if expected and expected.view(x)]
        alike = [x for x in views if x not in known and layout.is_like_labels(x, found[x])]
        if "y" in alike and found["y"].ndim > 1 and "z" in found:
            alike.remove("y")  # It is one of the views x, y and z.
        for name in alike if reading.labels or expected else ():
            views.remove(name)
            log.warning(f"Left out: `{name}` (named like the labels).")
        for name in [x for x in views if x not in known and _counts_rows(found[x])]:
            views.remove(name)
            log.warning(f"Left out: `{name}` (it counts the rows).")
        reading.take_views(views)
        reading.drop(reading.masks)
    return reading.dataset()


def _counts_rows(array: Any) -> bool:
    return array.ndim == 1 and len(array) > 9 and array[0] in (0, 1) and all(np.diff(array) == 1)


class _Reading:
    """The roles given to a file's variables so far."""

    def __init__(self, found: Variables, options: ArrayOptions, expected: Schema | None) -> None:
        self.found, self.options, self.expected = found, options, expected
        self.labels, self.mask = self._named(options.labels), self._named(options.present)
        self.groups = self._named(options.groups)
        self.taken = [*self.labels, *self.mask, *self.groups]
        self.chosen = layout.chosen_views(found, options, expected)
        for name in () if expected else self.chosen.keys() & {*self.labels, *self.groups}:
            raise UserError(f"`{name}` holds the labels or the groups. Take it out of views.views.")
        self.views: dict[str, Any] = {}
        self.masks: dict[str, np.ndarray] = {}

    def _named(self, name: str | None) -> list[str]:
        if name is None or name == NONE or (self.expected and name not in self.found):
            return []
        return self.found.select(name, self.options.samples)

    def take_views(self, names: list[str]) -> None:
        found, side = self.found, self.options.samples
        self.count = layout.count_samples(found, names, self.labels, side, self.expected)
        self.views = dict(zip(names, layout.in_rows(found, names, self.count, side), strict=True))
        for name in found.loose():
            mask = metadata.as_mask(found, name, self.count)
            if mask is None or name in self.taken or hints(name, "label part"):
                continue
            others = [x for other, x in self.views.items() if other != name and size(x)]
            named = hints(name, "mask") and mask.shape[1] == len(others)
            may_be = hints(name, "mask") or mask.shape[1] <= len(others)
            if named or (may_be and metadata.explained_by(mask, others) is not None):
                self.masks[name] = mask

    def take_loose_views(self, names: list[str]) -> None:
        """These may still include the labels and the mask, under names that tell nothing."""
        found = self.found
        if len({stem(name) for name in names}) == 1 and stem(names[0]):
            names = sorted(names, key=natural)
        self.take_views(names)
        self.drop(self.masks)
        if self.expected:
            unknown = [name for name in self.views if not self.expected.view(name)]
            if len(unknown) < len(self.views):
                self.drop([x for x in unknown if not stem(x) and label_rank(found, x, self.count)])
            return
        numbered = {stem(name) for name in self.views if not is_square(found[name])} - {""}
        if squares := [x for x in self.views if is_square(found[x]) and stem(x) not in numbered]:
            raise found.unclear(f"A square matrix may be a view or a graph: {some(squares)}.")
        if self.options.labels is None and not self._find_labels():
            stems = [stem(name) for name in self.views if stem(name)]
            maybe = [x for x in self.views if stems.count(stem(x)) < 2 and self._like_labels(x)]
            if name := metadata.find_labels(found, maybe, self.count):
                self.labels = [name]
                self.drop([name])

    def drop(self, names: Any) -> None:
        self.views = {name: x for name, x in self.views.items() if name not in names}

    def refuse_labels_among_views(self) -> None:
        if self.options.labels is None and not self.expected and not self._find_labels():
            for name in filter(self._like_labels, self.views):
                raise self.found.unclear(f"`{name}` may be a view or the labels.")

    def _like_labels(self, name: str) -> bool:
        """Classes, or a matrix of signs that stands out from the other views."""
        rank, matrix = label_rank(self.found, name, self.count), self.views[name]
        others = [x for other, x in self.views.items() if other != name]
        if rank != MATRIX or not others:
            return bool(rank and others)
        narrow = matrix.shape[1] < max(x.shape[1] for x in others)
        return bool((stored(matrix) < 0).any() or (narrow and not all(map(is_signs, others))))

    def _find_labels(self) -> list[str]:
        if not self.labels and self.options.labels is None:
            names = [*self.found.numbers, *self.found.texts]
            others = [x for x in names if x not in {*self.views, *self.masks, *self.taken}]
            name = metadata.find_labels(self.found, others, self.count)
            self.labels = [name] if name else []
        return self.labels

    def _present(self) -> np.ndarray:
        everywhere = np.ones((self.count, len(self.views)), bool)
        if self.mask:
            mask = metadata.as_mask(self.found, self.mask[0], self.count)
            if mask is None or mask.shape != everywhere.shape:
                raise UserError(
                    f"views.present must name a {self.count} x {len(self.views)} matrix of 0 and "
                    f"1, unlike {self.found.shapes(self.mask)}."
                )
            return mask
        masks = {} if self.options.present == NONE else self.masks
        for mask in masks.values():
            if (present := metadata.explained_by(mask, list(self.views.values()))) is not None:
                return present
        for name, mask in masks.items():
            told_by_nan = any(blank_rows(x).any() for x in self.views.values())
            if mask.any() and not mask.all() and not told_by_nan:
                raise UserError(
                    f"`{name}` looks like a mask of views, but the rows that it marks hold values. "
                    f"Apply it (1 is present) with --set views.present={name}, or ignore it with "
                    "--set views.present=none."
                )
        return everywhere

    def _view_names(self) -> list[str]:
        if any(self.chosen.values()):
            return list(map(str, self.chosen.values()))
        if names := metadata.find_names(self.found, "view names", len(self.views)):
            return list(names)
        ends = [name.split("+")[0].rpartition(".")[2] for name in self.views]
        # A cell of one entry arrives unwrapped, under the cell's name.
        lone = self.expected and len(ends) == 1 and not self.expected.view(ends[0])
        lone = lone and hints(ends[0], "views") and not stem(ends[0])
        if lone or all(end.removeprefix("arr_").isdigit() for end in ends):
            return [Unnamed.at(position) for position in range(len(ends))]
        return list(self.views) if repeated(ends) else ends

    def dataset(self) -> Dataset:
        found, labels, name = self.found, None, ""
        if not self.views:
            raise found.unclear("No variable looks like a view.")
        if wants_labels(self.expected) and self._find_labels():
            name = self.labels[0]
            if len(self.labels) > 1:  # A cell, with a copy for each view.
                name = metadata.find_labels(found, self.labels, self.count) or name
            if self.count not in (found[name].shape[0], found[name].shape[-1]):
                shapes = found.shapes([*self.views, name])
                raise found.unclear(f"The views and the labels have different lengths: {shapes}.")
            labels = metadata.read_labels(found, name, self.count, self.options)
        views = [
            make_view(name, values, present) if size(values) else absent_view(name)
            for name, values, present in zip(
                self._view_names(), self.views.values(), self._present().T, strict=True
            )
        ]
        key, ids = metadata.find_ids(found, self.count, self.options.groups)
        groups = metadata.read_groups(found, self.groups[0], ids) if self.groups else None
        data = assemble(ids, views, labels, groups)
        return replace(data, decisions=self._decisions(key, name if labels else None))

    def _decisions(self, key: str | None, labels: str | None) -> Decisions:
        found, columns = self.found, self.options.samples == "columns"
        used = [*self.views, *self.labels, *self.taken, *self.masks, key or ""]
        used += [part for name in used for part in name.split("+")]
        parts = [
            Part(name, self.count, key, columns or found[name].shape[0] != self.count)
            for name in self.views
        ]
        # Only arrays with an entry for each sample could have been views.
        unused = [x for x in found.numbers if x not in used and self.count in found[x].shape]
        return Decisions(parts, labels, self.options.groups, dict.fromkeys(unused, "no view"))
