"""The labels in a table: a column of classes, lists or numbers, or a column for each label."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mvplatform import Labels, UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.tables.cells import BLANKS, bracketed, distinct
from mvplatform.builtin.readers.tables.columns import respellings
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import (
    as_kind,
    class_labels,
    list_labels,
    log,
    matrix_labels,
    number_labels,
    refuse_many_classes,
    repeated,
    some,
    untick,
    vector_labels,
)

_TICKS = ("yes", "y", "t", "x", "\u2713", "\u2714", "\u2714\ufe0f", "\u2611", "\u2705")
_WORDS = dict.fromkeys(_TICKS, 1.0) | dict.fromkeys(("no", "n", "f"), 0.0)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DECIMAL = re.compile(r"-.*|\d*,0\d+|(\d+),\1")
"""With a decimal comma, as no list of numbered labels is written."""
_FLAGS = re.compile(r"[\[(]?[01](\.0*)?([\s,;]+[01](\.0*)?){2,}[\])]?")
_MOST_CODES = 50


def table_labels(table: Table, positions: Sequence[int], options: TableOptions) -> Labels:
    names = [table.columns[at] for at in positions]
    if not len(table):
        raise UserError("It has a header, but no rows.")
    if twice := repeated(names):
        raise UserError(f"Two label columns have the same name: {some(twice)}.")
    if options.label_sep and (len(names) > 1 or options.label_kind == "numbers"):
        raise UserError(f"views.label_sep applies to one column of lists, not to {some(names)}.")
    if options.zero and options.label_kind == "numbers":
        raise UserError("views.zero does not apply to numeric targets. Leave it out.")
    if options.label_kind == "numbers" or (
        not options.label_kind and _is_claimed(table, positions)
    ):
        return number_labels(np.column_stack([_yes_or_number(table, x) for x in positions]), names)
    if len(names) == 1:
        labels = _one_column(table, positions[0], options)
    else:
        columns = [table.values(at) for at in positions]
        numeric = [column for column in columns if column is not None]
        fractions = any((np.nan_to_num(column) % 1).any() for column in numeric)
        if fractions and len(numeric) == len(names) and not (options.label_kind or options.zero):
            return number_labels(np.column_stack(numeric), names)
        labels = _matrix(table, positions, options)
    return as_kind(labels, options.label_kind)


def _is_claimed(table: Table, positions: Sequence[int]) -> bool:
    """Whether an installed task takes columns of these names, as survival takes time and event."""
    # Loading the tasks takes seconds, so they are not asked about a plain matrix of labels.
    signs = (np.nan_to_num(_signs(table, at)) for at in positions)
    if len(positions) < 2 or all(np.isin(column, (-1, 0, 1)).all() for column in signs):
        return False
    from mvplatform import Task, installed_as

    names = [table.columns[at] for at in positions]
    return any(task.claims(names) for task in installed_as(Task).values())


def _yes_or_number(table: Table, at: int) -> np.ndarray:
    return _targets(table, at) if np.isinf(values := _signs(table, at)).any() else values


def _targets(table: Table, at: int) -> np.ndarray:
    if (values := table.values(at)) is not None:
        return values
    cells = table.text(at)
    row = next(row for row, cell in enumerate(cells) if table.spelling.number(cell) is None)
    raise UserError(
        f"{table.place(at, row)} holds {cells[row][:60]!r}, not a number. If it means unknown, "
        f"--set 'views.blank=[\"{cells[row][:60]}\"]'; --set views.decimal=, (or .) gives the "
        "decimal mark, and --set views.label_kind=classes reads every cell as a name."
    )


def _signs(table: Table, at: int) -> np.ndarray:
    """1, 0, -1 or NaN for each cell; any other number for what is none of these."""
    if (values := table.values(at)) is not None:
        return values
    words, codes = distinct(table.text(at))
    parsed = [_WORDS.get(word.lower(), table.spelling.number(word)) for word in words]
    return np.asarray(np.array([np.inf if number is None else number for number in parsed])[codes])


def _matrix(table: Table, positions: Sequence[int], options: TableOptions) -> Labels:
    signs = np.column_stack([_signs(table, at) for at in positions])
    for row, column in np.argwhere(~np.isin(signs, (-1, 0, 1)) & (signs == signs))[:1].tolist():
        at = positions[column]
        raise UserError(
            f"{table.place(at, row)} holds {table.text(at)[row][:60]!r}. With a column for each "
            "label, cells are 1 or 0, yes or no, or empty for unknown. If only some columns are "
            "labels, name them: --set 'views.label_columns=[NAME,NAME]'. If they are numbers to "
            "predict, --set views.label_kind=numbers."
        )
    signs = signs if options.zero == "unknown" else untick(signs, table.file)
    return matrix_labels(signs, [table.columns[at] for at in positions], options.zero)


def _one_column(table: Table, at: int, options: TableOptions) -> Labels:
    name, kind = table.columns[at], options.label_kind
    as_written = any(at in table.matching(pattern) for pattern in options.text)
    cells = ["" if cell in options.blank else cell for cell in table.text(at)]
    if not as_written:
        if unknown := sorted({cell for cell in cells if cell and cell.lower() in BLANKS}):
            keep = f"--set 'views.text=[\"{name}\"]' keeps it as a name"
            log.warning("Column %r: %s is read as unknown. %s.", name, some(unknown), keep)
        cells = ["" if cell in unknown else cell for cell in cells]
        cells = cells if kind == "classes" else list(map(bracketed, cells))
    words = sorted(set(cells) - {""})
    if broken := [word for word in words if "\n" in word and not word.startswith("[")]:
        raise UserError(f"Column {name!r} has a cell with an unclosed quote: {some(broken)}.")
    if not options.label_sep and not as_written and (flags := _flags(cells)) is not None:
        return matrix_labels(flags, zero=options.zero)
    signs = _signs(table, at)
    if not options.label_sep and np.isin(signs[signs == signs], (-1, 0, 1)).all():
        if kind == "multilabel":
            return _matrix(table, [at], options)
        is_one_word = len(set(map(str.casefold, words))) == 1
        if is_one_word and not options.zero and (ticked := untick(signs, table.file)) is not signs:
            return class_labels(ticked)
    if options.zero:
        raise UserError(f"views.zero applies to a column for each label, not to {name!r}.")
    sep = options.label_sep or (kind != "classes" and _list_sep(table, name, words, options))
    values = None if sep or as_written or table.declared.get(at) == "text" else table.values(at)
    if values is not None and not _are_codes(name, words, values, kind):
        return vector_labels(values, name, kind)
    lists = [(_items(cell, sep) if sep else [cell]) if cell else None for cell in cells]
    if not as_written:
        changes = respellings(name, (item for items in lists for item in items or ()))
        lists = [items and [changes.get(item, item) for item in items] for items in lists]
    classes = np.array([items[0] if items else "" for items in lists], str)
    if not sep and not kind:
        numeric = [word for word in words if table.spelling.number(word) is not None]
        if len(numeric) > max(_MOST_CODES, len(words) / 2) and table.values(at) is None:
            _targets(table, at)  # Numbers with a stray word, which this names.
        refuse_many_classes(classes[classes != ""], name)
    labels = list_labels(lists) if sep else class_labels(classes)
    for label in {"?", "-", "None", "unknown"}.intersection(labels.names):
        advice = f"--set 'views.blank=[\"{label}\"]'"
        log.warning("%r is read as a label. If it means unknown, %s.", label, advice)
    return labels


def _flags(cells: Sequence[str]) -> np.ndarray | None:
    """(rows, labels), if each cell is a vector of 0 and 1, as in `[0, 1, 0]`."""
    if not all(_FLAGS.fullmatch(cell) for cell in cells if cell):
        return None
    rows = [re.findall(r"([01])(?:\.0*)?", cell) for cell in cells]
    if len(lengths := set(map(len, rows)) - {0}) != 1:
        return None
    return np.array([row or ["nan"] * max(lengths) for row in rows], float)


def _are_codes(name: str, words: list[str], values: np.ndarray, kind: str | None) -> bool:
    """Whether these numbers are names, to be kept as written: 01 beside 1, or 1.1 and 1.2."""
    if any(re.match(r"0\d|true|false", word, re.IGNORECASE) for word in words):
        return True
    known = np.nan_to_num(values[values == values])
    if kind or not (known % 1).any():
        return bool((known % 1).any())
    few = len(words) <= min(_MOST_CODES, len(known) / 2)
    outline = all(re.fullmatch(r"[1-9]\d{0,2}(\.[1-9]\d?)?", word) for word in words)
    # Measurements that were rounded fill a scale: halves or quarters, or tenths up to 9.
    scale = not (known % 0.25).any() or any(word.endswith(".9") for word in words)
    if codes := few and outline and not scale:
        log.warning(
            "Column %r: %s are read as classes. If they are numbers to predict, "
            "--set views.label_kind=numbers.",
            *(name, some(words, 3)),
        )
    return codes


def _items(cell: str, sep: str) -> list[str]:
    """The names in `a;b`, or in a list as Python, JSON or NumPy writes it."""
    if _is_bracketed(cell):
        with suppress(ValueError):
            if isinstance(items := json.loads(cell), list):
                return [name for item in items if (name := str(item).strip())]
        cell = cell[1:-1].strip()
        if re.fullmatch(r"[\d\s]*", cell):
            return cell.split()
    if re.fullmatch(rf"(({_QUOTED})[\s,;|]*)+", cell):
        return [re.sub(r"\\(.)", r"\1", item[1:-1]).strip() for item in re.findall(_QUOTED, cell)]
    parts = re.findall(rf'\s*(?:"([^"]*)"|([^{re.escape(sep)}]+))', cell)
    return [item for quoted, bare in parts if (item := (quoted or bare).strip())]


def _is_bracketed(cell: str) -> bool:
    return cell[0] + cell[-1] in ("[]", "{}") or bool(re.fullmatch(r"\((['\"].*)?\)", cell))


def _list_sep(table: Table, name: str, words: list[str], options: TableOptions) -> str | None:
    """What separates the lists in this column, or None if it holds no lists."""
    for sep in ";|":
        if any(sep in word for word in words):
            return sep
    # R writes a list of one name without its brackets.
    if words and (all(map(_is_bracketed, words)) or any(x.startswith('["') for x in words)):
        return ","
    for sep in ",/+& ":
        items = [_items(word, sep) for word in words]
        if not (lists := [listed for listed in items if len(listed) > 1]):
            continue
        uses = Counter(item for listed in items for item in set(listed))
        recurring = any(all(uses[item] > 1 for item in listed) for listed in lists)
        alone = any(set(listed) <= set(words) for listed in lists)
        if sep == "," and options.label_kind:
            return sep
        if sep == "," and table.spelling.numbers(words) is not None:
            if options.decimal or len(uses) > _MOST_CODES or any(map(_DECIMAL.fullmatch, words)):
                return None
            # 1,2 may still be a number, above all in a file that commas do not separate.
            halves = len(lists) > 2 and {listed[-1] for listed in lists} <= {"0", "5"}
            recurring = set(uses) <= set(words) or (table.spelling.sep == "," and not halves)
        if sep == "," and recurring:
            return sep
        if sep == "," or alone or (sep == " " and all(map(str.isdigit, uses))):
            raise UserError(
                f"Column {name!r} may hold lists of labels, as in {sep.join(lists[0])!r}. Say so "
                f"with --set 'views.label_sep=\"{sep}\"', or --set views.label_kind=classes "
                "(or numbers)."
            )
    return None
