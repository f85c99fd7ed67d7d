"""From a table's columns to numbers, with text kept as numbered categories."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mvplatform import UserError
from mvplatform.data import check_shape, log, some, tidy

BLANKS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_DRESSED_NUMBER = re.compile(
    r"[^\w]{0,3}\d[\d\s.,'\u2019]*(e[+-]?\d+)?([^\w]{0,3}|\s[a-z]{1,3})", re.IGNORECASE
)
"""A number with a currency, a unit, or marks between its thousands."""


@dataclass(frozen=True)
class Cells:
    """The spelling of one table's cells, and the ids by which messages name its rows."""

    decimal: str
    blank: Sequence[str]
    ids: Sequence[str]

    def number(self, text: str) -> float | None:
        """NaN for a blank, and None for what is not a number."""
        lower = text.lower().replace("\u2212", "-")
        if lower in BLANKS or text in self.blank:
            return np.nan
        if self.decimal == ",":
            lower = lower.translate({ord(","): ".", ord("."): ","})
        return float(lower) if _NUMBER.fullmatch(lower) else _TRUTH.get(lower)

    def place(self, name: str, row: Any) -> str:
        return f"Column {name!r}, id {self.ids[int(row)]!r}"


def is_numeric(column: Any) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def texts(name: str, column: Any) -> list[str]:
    """Each cell as text without surrounding space: empty where it is blank."""
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise UserError(f"Column {name!r} holds {column.type}, not one number or text a cell.")
    cells = column.to_pylist()
    if pa.types.is_floating(column.type):
        return ["" if x is None or x != x else repr(x).removesuffix(".0") for x in cells]
    return ["" if cell is None else tidy(str(cell)) for cell in cells]


def distinct(cells: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The different texts in ascending order, and each cell's position among them."""
    cells = list(cells)
    number = {text: position for position, text in enumerate(sorted(set(cells)))}
    return list(number), np.array([number[cell] for cell in cells], np.int64)


def respellings(name: str, cells: Iterable[str]) -> dict[str, str]:
    """From `CALM` and `calm.` to the commonest spelling. Short codes, such as `Aa`, stay apart."""
    usual: dict[str, str] = {}
    changes = {}
    for word, _ in sorted(Counter(cells).items(), key=lambda pair: (-pair[1], pair[0])):
        key = unicodedata.normalize("NFKC", word).casefold().rstrip(".")
        if len(key) > 2 and usual.setdefault(key, word) != word:
            changes[word] = usual[key]
    if changes:
        log.warning(
            "Column %r: reading %s as %s. --set 'views.text=[\"%s\"]' keeps them apart.",
            *(name, some(changes), some(changes.values()), name),
        )
    return changes


def to_matrix(
    table: pa.Table, cells: Cells, is_text: Callable[[str], bool], order: np.ndarray
) -> tuple[np.ndarray, dict[int, tuple[str, ...]]]:
    """The rows in this order, with NaN for blanks, and the categories of each text column."""
    check_shape("The table", table.shape, 8)
    kinds = {column.type for column in table.columns}
    single = kinds == {pa.float32()} and not any(map(is_text, table.column_names))
    matrix = np.empty(table.shape, np.float32 if single else np.float64, order="F")
    categories: dict[int, tuple[str, ...]] = {}
    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if is_numeric(column) and not is_text(name):
            values = numbers(column, cells)
        else:
            values, found = _parse(name, texts(name, column), cells, is_text(name))
            categories |= {position: found} if found else {}
        values.astype(matrix.dtype, copy=False).take(order, out=matrix[:, position], mode="clip")
    return matrix, categories


def numbers(column: Any, cells: Cells) -> np.ndarray:
    if column.type == pa.float16():
        column = column.cast(pa.float32())
    # Through tensors, because `to_numpy` on a column imports pandas.
    batches = (pa.RecordBatch.from_arrays([chunk], [""]) for chunk in column.chunks)
    parts = [np.asarray(batch.to_tensor(null_to_nan=True))[:, 0] for batch in batches]
    values = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.float32), *parts])
    for marker in filter(_NUMBER.fullmatch, cells.blank):
        values = np.where(values == float(marker), np.nan, values)
    return values


def _parse(
    name: str, column: list[str], cells: Cells, is_text: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    words, at = distinct(column)
    parsed = [cells.number(word) for word in words]
    if not is_text:
        if None not in parsed:
            return np.array(parsed, float)[at], ()
        _refuse_spoilt_numbers(name, words, parsed, at, cells)
        if changes := respellings(name, column):
            return _parse(name, [changes.get(cell, cell) for cell in column], cells, True)
    filled = np.array([number == number for number in parsed], bool)
    codes = np.where(filled, filled.cumsum() - 1, np.nan)
    return codes[at], tuple(word for word, keep in zip(words, filled, strict=True) if keep)


def _refuse_spoilt_numbers(
    name: str, words: list[str], parsed: list[Any], at: np.ndarray, cells: Cells
) -> None:
    """A column of numbers with a stray word must not turn into categories unnoticed."""
    filled = np.array([number == number for number in parsed])
    stray = np.array([number is None for number in parsed])
    numeric = filled & (~stray | [bool(_DRESSED_NUMBER.fullmatch(word)) for word in words])
    if 2 * numeric.sum() >= filled.sum():
        row = stray[at].argmax()
        word = words[at[row]]
        raise UserError(
            f"{cells.place(name, row)} holds {word[:60]!r}, which is not a plain number with the "
            f"decimal mark {cells.decimal!r}. Correct it, or say what it is: --set views.decimal=, "
            f"(or .), --set 'views.blank=[\"{word[:60]}\"]' for a blank, or "
            f"--set 'views.text=[\"{name}\"]' for a column of text."
        )
