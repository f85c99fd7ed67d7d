"""The three forms of labels in a table: a column of classes, of lists, or one for each label."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from mvplatform import Labels, UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.tables.columns import (
    BLANKS,
    Cells,
    distinct,
    is_numeric,
    numbers,
    respellings,
    texts,
)
from mvplatform.data import (
    as_kind,
    class_labels,
    list_labels,
    log,
    matrix_labels,
    number_labels,
    some,
)

_WORDS = {"yes": 1.0, "y": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "f": 0.0}


def table_labels(table: pa.Table, cells: Cells, options: TableOptions) -> Labels:
    names = table.column_names
    if (targets := _targets(table, cells, options)) is not None:
        return number_labels(targets, names)
    if len(names) == 1:
        labels = _one_column(names[0], table.column(0), cells, options)
    else:
        signs = [_signs(name, table.column(name), cells) for name in names]
        labels = matrix_labels(np.stack(signs).T, names, options.zero)
    return as_kind(labels, options.label_kind)


def _targets(table: pa.Table, cells: Cells, options: TableOptions) -> np.ndarray | None:
    """The columns as numeric targets, if the settings say so or if any number is not whole."""
    if options.label_kind not in (None, "numbers") or options.label_sep:
        return None
    if cells.decimal == "," and not (options.decimal or options.label_kind):
        return None  # "1,2" may be a list.
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_numeric(column):
            columns.append(numbers(column, cells))
            continue
        if pa.types.is_nested(column.type):
            return None
        words, at = distinct(texts(name, column))
        if None in (parsed := [cells.number(word) for word in words]):
            if not options.label_kind:
                return None
            row = np.array([number is None for number in parsed])[at].argmax()
            raise UserError(
                f"{cells.place(name, row)} holds {words[at[row]][:60]!r}, not a number."
            )
        columns.append(np.array(parsed, float)[at])
    values = np.column_stack(columns)
    return values if options.label_kind or (np.nan_to_num(values) % 1).any() else None


def _signs(name: str, column: Any, cells: Cells) -> np.ndarray:
    if is_numeric(column):
        values = numbers(column, cells)
    else:
        words, at = distinct(texts(name, column))
        parsed = [_WORDS.get(word.lower(), cells.number(word)) for word in words]
        values = np.array([np.inf if number is None else number for number in parsed])[at]
    if (other := ~np.isin(values, (-1, 0, 1)) & (values == values)).any():
        row = other.argmax()
        raise UserError(
            f"{cells.place(name, row)} holds {texts(name, column)[row][:60]!r}. With a column for "
            "each label, cells are 1 or 0, yes or no, or empty for unknown. If only some columns "
            "are labels, name them: --set 'views.label_columns=[NAME,NAME]'."
        )
    return values


def _one_column(name: str, column: Any, cells: Cells, options: TableOptions) -> Labels:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return list_labels([x and [str(item) for item in x] for x in column.to_pylist()])
    column = ["" if cell in cells.blank else cell for cell in texts(name, column)]
    words, at = distinct(column)
    if broken := [word for word in words if "\n" in word]:
        raise UserError(f"Column {name!r} has a cell with an unclosed quote: {some(broken)}.")
    parsed = np.array([cells.number(word) for word in words], object)
    numeric = None not in parsed and not {"true", "false"} & set(map(str.lower, words))
    if numeric and not options.label_sep and not (cells.decimal == "," and "," in "".join(words)):
        values = parsed.astype(float)[at]
        if options.label_kind == "multilabel" and np.isin(values[values == values], (0, 1)).all():
            return matrix_labels(values[:, None], [name], options.zero)
        return class_labels(values)
    sep = options.label_sep or (options.label_kind != "classes" and _list_sep(name, words, options))
    lists = [(_items(cell, sep) if sep else [cell]) if cell else None for cell in column]
    if name not in options.text:
        changes = respellings(name, (item for items in lists for item in items or ()))
        lists = [items and [changes.get(item, item) for item in items] for items in lists]
    labels = (
        list_labels(lists) if sep else class_labels(np.array([x[0] if x else "" for x in lists]))
    )
    for label in labels.names:
        if label.lower() in BLANKS or label in ("?", "-"):
            log.warning(
                "%r is read as a label. If it means unknown, --set 'views.blank=[\"%s\"]'.",
                *(label, label),
            )
    return labels


def _items(cell: str, sep: str) -> list[str]:
    """The names in `a;b`, or in `['a', 'b']` as Python and JSON write a list."""
    if cell[0] + cell[-1] == "[]":
        return [item for part in cell[1:-1].split(sep) if (item := part.strip(" '\""))]
    return [item for part in cell.split(sep) if (item := part.strip())]


def _list_sep(name: str, words: list[str], options: TableOptions) -> str | None:
    """What separates the lists in this column, or None if it holds classes."""
    words = [word for word in words if word]
    for sep in ";|":
        if any(sep in word for word in words):
            return sep
    if words and all(word[0] + word[-1] == "[]" for word in words):
        return ","
    for sep in ",/+& ":
        lists = [items for word in words if len(items := _items(word, sep)) > 1]
        uses = Counter(item for word in words for item in set(_items(word, sep)))
        recurring = any(all(uses[item] > 1 for item in items) for items in lists)
        if sep == "," and lists and (recurring or options.label_kind):
            return sep
        if (sep == "," and lists) or any(set(items) <= set(words) for items in lists):
            raise UserError(
                f"Column {name!r} may hold classes or lists of labels, as in "
                f"{sep.join(lists[0])!r}. Say which: --set views.label_kind=classes, or "
                f"--set 'views.label_sep=\"{sep}\"'."
            )
    return None
