"""From a table's columns to a view: numbers, with text kept as numbered categories."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mvplatform import UserError, View
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.tables.cells import bracketed, distinct
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import (
    ViewSchema,
    absent_view,
    check_shape,
    log,
    make_view,
    narrowest,
    repeated,
    some,
)

_MOST_CATEGORIES = 100
_DRESSED_NUMBER = re.compile(
    r"(?!\d+\.\d\d?\.\d+(\s|$))[^\w]{0,3}\d[\d\s.,'\u2019]*(e[+-]?\d+)?([^\w]{0,3}|\s[a-z]{1,3})",
    re.IGNORECASE,
)
"""A number with a currency, a unit, or marks between its thousands; not the date 1.2.2024."""
_NO_VECTOR = re.compile(r"[+-]?\d{1,3}([ ,]\d{3})+([.,]\d+)?|\d+,\d+|(.* )?(\+|0\d)[\d ]*")
"""Thousands, a decimal comma or a telephone number."""
_CUT_SHORT = re.compile(r"\[[-+.,\de\s]{1,200}\s\.\.\.[-+.,\de\s]{1,200}\]")


def text_columns(
    table: Table, positions: Sequence[int], options: TableOptions, model: ViewSchema | None
) -> set[int]:
    """The columns that are text whatever they hold: by a setting, the file or the model."""
    if model is None:
        named = {at for pattern in options.text for at in table.matching(pattern)}
        return named | {at for at, role in table.declared.items() if role == "text"}
    if not model.columns or not table.has_header:
        return {positions[at] for at in model.categories if at < len(positions)}
    text = {model.columns[at].casefold() for at in model.categories}
    numeric = {name.casefold() for name in model.columns} - text

    def is_text(at: int) -> bool:
        name = table.columns[at].casefold()
        # A column that the model does not know may hold anything.
        is_extra = at in table.texts and numeric.isdisjoint((name, f"{name}_0"))
        return name in text or (is_extra and table.values(at) is None)

    return set(filter(is_text, positions))


def to_view(
    name: str, table: Table, positions: Sequence[int], rows: np.ndarray, text: Container[int]
) -> View:
    """The view of these columns. `rows` are the samples' numbers, and `text` columns stay text."""
    names = [table.columns[at] for at in positions]
    if twice := repeated(names):
        raise UserError(
            f"Two columns have the same name: {some(twice)}. Rename them, or leave them out with "
            f"--set 'views.drop={json.dumps(twice[:100], ensure_ascii=False)}'. If this is not the "
            "header, give its line with --set views.header=LINE (or none)."
        )
    if not len(rows):
        return absent_view(name, len(names), columns=tuple(names))
    parsed, categories, order = {}, {}, np.argsort(rows)
    for place, at in enumerate(positions):
        if at in table.texts or at in text:
            parsed[place], categories[place] = _parse(table, at, at in text)
    # A column of vectors takes several places.
    widths = [parsed[at].size // len(rows) if at in parsed else 1 for at in range(len(names))]
    starts, sources = np.cumsum([0, *widths]), np.repeat(positions, widths)
    check_shape("The table", (len(rows), len(sources)), 8)
    if table.numbers is None:
        matrix = np.empty((len(rows), len(sources)), order="F")
    else:
        matrix = _select(table.numbers, order, sources)
        kinds = {narrowest(x.reshape(len(rows), -1)).dtype for x in parsed.values()}
        matrix = table.spelling.blanked(matrix.astype(np.result_type(matrix, *kinds), copy=False))
    for place, values in reversed(parsed.items()):
        matrix[:, starts[place] : starts[place + 1]] = values.reshape(len(rows), -1)[order]
        if values.ndim > 1:
            names[place : place + 1] = [f"{names[place]}_{x}" for x in range(widths[place])]
    texts = {int(starts[place]): words for place, words in categories.items() if words}
    view = make_view(name, matrix, categories=texts)
    counted = not table.has_header or names == list(map(str, range(len(names))))
    return replace(view, rows=rows[order][view.rows], columns=None if counted else tuple(names))


def _select(numbers: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`numbers[rows][:, columns]`, along the axis that is stored in one piece."""
    if numbers.strides[0] < numbers.strides[1]:
        return _select(numbers.T, columns, rows).T
    chosen = np.empty((len(rows), len(columns)), numbers.dtype)
    for target, row in zip(chosen, rows, strict=True):
        numbers[row].take(columns, out=target, mode="clip")
    return chosen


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


def _parse(table: Table, at: int, is_text: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """The column's numbers, or its categories and their numbers."""
    if not is_text and (values := table.values(at)) is not None:
        return values, ()
    cells = ["" if table.spelling.is_blank(cell) else cell for cell in table.text(at)]
    if not is_text:
        if (vectors := _vectors(table, at, cells)) is not None:
            return vectors, ()
        _refuse_spoilt_numbers(table, at, cells)
        if len(set(cells)) <= max(_MOST_CATEGORIES, len(cells) / 10):  # Free text stays as it is.
            changes = respellings(table.columns[at], filter(None, cells))
            cells = [changes.get(cell, cell) for cell in cells]
    words, codes = distinct(["", *cells])
    return np.where(codes[1:], codes[1:] - 1, np.nan), tuple(words[1:])


def _vectors(table: Table, at: int, cells: list[str]) -> np.ndarray | None:
    """(rows, length), if each cell lists numbers, as in `0.5 1.5` or `[1, 2]`."""
    marks = r"[\s;|]+" if table.spelling.decimal == "," else r"[\s;|,]+"
    vectors = {}
    for row, cell in enumerate(cells := list(map(bracketed, cells))):
        if cell:
            items = re.split(marks, cell.strip("[](){} \n"))
            if _CUT_SHORT.fullmatch(cell):
                raise UserError(
                    f"{table.place(at, row)} holds a vector that was cut short with '...' when it "
                    "was saved. Save it as Parquet, or leave it out with "
                    f"--set 'views.drop=[\"{table.columns[at]}\"]'."
                )
            if (values := table.spelling.numbers(items)) is None:
                return None
            vectors[row] = values
    lengths = sorted({len(values) for values in vectors.values()})
    bare = all(_NO_VECTOR.fullmatch(cells[row]) or len(x) == 1 for row, x in vectors.items())
    if bare and not all(cells[row].startswith("[") for row in vectors):
        return None
    if len(lengths) > 1:
        name = table.columns[at]
        raise UserError(
            f"Column {name!r} holds lists of {lengths[0]} to {lengths[-1]} numbers. Give them one "
            f"length, or --set 'views.drop=[\"{name}\"]', or --set 'views.text=[\"{name}\"]'."
        )
    matrix = np.full((len(cells), lengths[0]), np.nan)
    matrix[list(vectors)] = list(vectors.values())
    return matrix


def _refuse_spoilt_numbers(table: Table, at: int, cells: list[str]) -> None:
    """A column of numbers with a stray word must not turn into categories unnoticed."""
    words = set(cells) - {""}
    strays = {word for word in words if table.spelling.number(word) is None}
    if 2 * sum(not _DRESSED_NUMBER.fullmatch(word) for word in strays) <= len(words):
        row = next(row for row, cell in enumerate(cells) if cell in strays)
        word, name = cells[row][:60], table.columns[at]
        raise UserError(
            f"{table.place(at, row)} holds {word!r}, which is not a plain number with the decimal "
            f"mark {table.spelling.decimal!r}. Correct it, or say what it is: "
            "--set views.decimal=, (or .) for numbers with marks, "
            f"--set 'views.blank=[\"{word}\"]' for a blank, or "
            f"--set 'views.text=[\"{name}\"]' for a column of text."
        )
