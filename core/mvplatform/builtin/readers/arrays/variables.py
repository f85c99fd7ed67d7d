"""The variables of a .mat or .npz file, flattened, and what their names and values suggest."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from mvplatform import UserError, choices
from mvplatform.data import is_sparse

MAX_VIEWS = 256
"""A longer cell holds an entry for each sample, not for each view."""

_HINTS = {
    "views": r"x+s?|data\w*|fea\w*|\w*views?",
    "labels": r"y|gt|gnd|(true_?)?(labels?|class(es)?|targets?)|(ground_?)?truth|y_?true",
    "label part": r".*(label|target|class|truth|gnd).*|(y|gt)([_\d].*|train|test)|.*_(y|gt)",
    "mask": r"ind|.*(mask|miss|presen|observ|avail|exist|indicat).*",
    "split": r".*(idx|index|indices|fold|split|perm).*|(is_?)?(train|test|val)(ing)?",
    "ids": r"((sample|cell|row)_?)?ids?",
    "view names": r".*(view|fea|modal).*",
    "label names": r".*(label|class|cate|target|tag|concept|dict).*",
}


class Variables:
    """Arrays by dotted name: `X.0` is the first entry of a cell, and `s.a` a field of a struct."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.numbers: dict[str, Any] = {}
        self.texts: dict[str, np.ndarray] = {}
        self.cells: dict[str, list[str]] = {}
        for name, value in variables.items():
            self._add(name, value)

    def _add(self, name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                self._add(f"{name}.{key}", item)
        elif isinstance(value, list):
            self._add_cell(name, value)
        elif is_sparse(value) and min(value.shape) > 1:
            if value.dtype.kind in "biuf":
                self.numbers[name] = value
        else:
            array = value.toarray().ravel() if is_sparse(value) else np.atleast_1d(value)
            if array.dtype.kind in "biuf":
                self.numbers[name] = array
            elif array.dtype.kind in "US":
                text = (
                    np.char.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array
                )
                self.texts[name] = np.char.strip(text).ravel()

    def _add_cell(self, name: str, items: list[Any]) -> None:
        filled = [item for item in items if getattr(item, "shape", None) != (0,)]
        if filled and all(isinstance(item, str) for item in filled):
            self._add(name, np.array([item if isinstance(item, str) else "" for item in items]))
        elif all(isinstance(item, int | float | np.number) for item in items):
            self._add(name, np.array(items))
        elif len(items) <= MAX_VIEWS:
            members = [f"{name}.{position}" for position in range(len(items))]
            for member, item in zip(members, items, strict=True):
                self._add(member, item)
            if all(member in self.numbers for member in members):
                self.cells[name] = members

    def __getitem__(self, name: str) -> Any:
        return self.numbers[name] if name in self.numbers else self.texts[name]

    def __contains__(self, name: str) -> bool:
        return name in self.numbers or name in self.texts or name in self.cells

    def loose(self) -> list[str]:
        """The numeric arrays that lie in no cell."""
        members = {member for cell in self.cells.values() for member in cell}
        return [name for name, x in self.numbers.items() if name not in members and size(x)]

    def select(self, name: str, samples: str | None) -> list[str]:
        """The arrays that a setting names: one, a cell's entries, or stacks written `a+b`."""
        if name in self:
            return self.cells.get(name, [name])
        if "+" not in name:
            known = [*self.cells, *self.numbers, *self.texts]
            raise UserError(f"It has no variable {name!r}. {choices(name, known)}")
        parts = [self.select(part.strip(), samples) for part in name.split("+")]
        if len({len(part) for part in parts}) > 1:
            raise UserError(f"The cells in {name!r} have different numbers of entries.")
        stacks = {
            "+".join(names): self._stack(names, samples) for names in zip(*parts, strict=True)
        }
        for stack, value in stacks.items():
            self._add(stack, value)
        return list(stacks)

    def _stack(self, names: tuple[str, ...], samples: str | None) -> Any:
        parts = [self[name] for name in names]
        in_rows = len({part.shape[1:] for part in parts}) == 1
        in_columns = len({part.shape[:-1] for part in parts}) == 1
        if not (in_rows or in_columns) or len({name in self.texts for name in names}) > 1:
            raise UserError(f"These cannot be stacked: {self.shapes(names)}.")
        axis = -1 if in_columns and (samples == "columns" or not in_rows) else 0
        if any(map(is_sparse, parts)):
            stack = scipy.sparse.hstack if axis else scipy.sparse.vstack
            return stack(list(map(scipy.sparse.csr_array, parts)))
        return np.concatenate(parts, axis)

    def shapes(self, names: Iterable[str]) -> str:
        return ", ".join(f"{name} ({' x '.join(map(str, self[name].shape))})" for name in names)

    def unclear(self, cause: str) -> UserError:
        """The refusal of a file that can be read in several ways, or in none."""
        lines = [f"  {self.shapes([name])}: {self._content(name)}" for name in self.numbers]
        lines += [f"  {self.shapes([name])}: text" for name in self.texts]
        if len(lines) > 40:
            lines[40:] = [f"  and {len(lines) - 40} more"]
        return UserError(
            "\n".join([f"{cause} Its variables:", *(lines or ["  none that hold numbers or text"])])
            + "\nChoose with --set 'views.views=[NAME,NAME]' and --set views.labels=NAME (or none)."
            "\nNAME+NAME stacks two sets of samples, and --set views.samples=rows (or columns) says"
            " which way they run."
        )

    def _content(self, name: str) -> str:
        cells = stored(self.numbers[name])
        if not cells.size:
            return "empty"
        kind = "whole numbers" if is_whole(cells) else "numbers"
        low, high = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
        return f"{kind} from {float(low):.4g} to {float(high):.4g}"


def hints(name: str, role: str) -> bool:
    """Whether the name suggests this role. The entries of a cell go by the cell's name."""
    words = [word for word in name.split("+")[0].split(".") if not word.isdigit()]
    return bool(words and re.fullmatch(_HINTS[role], words[-1].lower()))


def stem(name: str) -> str:
    """X for X1 and X_2, and nothing for a name with no number."""
    numbered = re.fullmatch(r"(.*?)_?[0-9]+", name)
    return numbered[1] if numbered else ""


def size(array: Any) -> int:
    return int(math.prod(array.shape))


def by_sample(array: Any, count: int, columns: bool = False) -> Any:
    """As (count, features), whichever end of the array has that length."""
    if array.ndim > 1 and array.shape[-1] == count and (columns or array.shape[0] != count):
        array = array.T if array.ndim == 2 else array.transpose(-1, *range(array.ndim - 1))
    return array if array.ndim == 2 and size(array) else array.reshape(count, size(array) // count)


def stored(array: Any) -> np.ndarray:
    return np.asarray(array.data if is_sparse(array) else array)


def _all(array: Any, test: Any) -> bool:
    """Whether each cell passes or is NaN. The first rows mostly settle it."""
    cells = stored(array)
    return all((test(part) | (part != part)).all() for part in (cells[:4], cells))


def is_square(array: Any) -> bool:
    return bool(array.ndim == 2 and array.shape[0] == array.shape[1])


def is_whole(array: Any) -> bool:
    return array.dtype.kind != "f" or _all(array, lambda x: x == np.round(x))


def is_signs(array: Any) -> bool:
    """Nothing but -1, 0 and 1."""
    return _all(array, lambda x: (x == 0) | (x == 1) | (x == -1))


def is_index(array: Any) -> bool:
    """Lists of row numbers: whole, spanning about the list's length, and none twice in a list."""
    if is_sparse(array) or array.ndim > 2 or max(array.shape) < 10 or min(array.shape) > 100:
        return False
    if not is_whole(array):
        return False
    lists = np.sort(np.atleast_2d(array.T if len(array) > array.shape[-1] else array), axis=1)
    distinct = (lists[:, 1:] > lists[:, :-1]).all()
    return bool(distinct and lists.min() >= 0 and lists.max() <= 20 * lists.shape[1])
