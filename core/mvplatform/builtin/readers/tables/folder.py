"""A data set from tables that are joined by id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from mvplatform import Dataset, Labels, Schema, UserError, View, choices
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables import keys
from mvplatform.builtin.readers.tables.columns import Cells, texts, to_matrix
from mvplatform.builtin.readers.tables.labels import table_labels
from mvplatform.builtin.readers.tables.table import TableFile
from mvplatform.data import about, absent_view, assemble, find, make_view, some, wants_labels


@dataclass(frozen=True)
class _Keyed:
    """A table without its id column and its empty rows."""

    file: TableFile
    table: pa.Table
    cells: Cells


def read_tables(paths: Sequence[Path], options: TableOptions, expected: Schema | None) -> Dataset:
    views, labels = _roles(paths, options, expected)
    label_files = [TableFile(labels, options)] if labels else []
    return _join([TableFile(path, options) for path in views], label_files, options, expected)


def read_table(path: Path, options: TableOptions, expected: Schema | None) -> Dataset:
    """One view. As new rows it may have any name, if its columns tell which view it is."""
    file = TableFile(path, options)
    if expected and not expected.view(file.name):
        held = {name.casefold() for name in file.columns}
        views = [x for x in expected.views if held >= set(map(str.casefold, x.columns or ()))]
        if len(views := views or list(expected.views)) == 1:
            file.name = views[0].name
    return _join([file], [], options, expected)


def _join(
    files: list[TableFile],
    label_files: list[TableFile],
    options: TableOptions,
    expected: Schema | None,
) -> Dataset:
    tests = [_text_test(file, options, expected) for file in files]
    key = keys.find_key([*files, *label_files], options, expected)
    tables = [_read(file, key, test) for file, test in zip(files, tests, strict=True)]
    labelled: _Keyed | None
    if label_files:
        few = len(label_files[0].columns) <= 3  # A column of classes keeps its spelling.
        labelled = _read(label_files[0], key, lambda name: few or name in options.label_columns)
        labelled = _label_columns([labelled], options.label_columns) or labelled
    else:
        labelled = _label_columns(tables, options.label_columns if wants_labels(expected) else [])
    everything = [*tables, *filter(None, [labelled])]
    if key is None and len({len(table.cells.ids) for table in everything}) > 1:
        lengths = ", ".join(f"{len(t.cells.ids)} in {t.file.path.name}" for t in everything)
        raise UserError(f"Rows cannot pair by position, as their numbers differ: {lengths}.")
    ids = keys.joined_ids({t.file.path.name: t.cells.ids for t in everything}, bool(expected))
    row_of = {item: row for row, item in enumerate(ids)}

    def rows(table: _Keyed) -> np.ndarray:
        return np.array([row_of[item] for item in table.cells.ids], np.int64)

    views = []
    for table, test in zip(tables, tests, strict=True):
        not_features = [] if label_files else options.label_columns
        with about(table.file.path.name):
            views.append(_view(table, rows(table), test, not_features))
    labels = _labels(labelled, rows(labelled), len(ids), options) if labelled else None
    return assemble(keys.id_array(ids), views, labels)


def _roles(
    paths: Sequence[Path], options: TableOptions, expected: Schema | None
) -> tuple[list[Path], Path | None]:
    stems = [path.stem for path in paths]

    def named(name: str) -> Path | None:
        position = find(name, stems)
        position = find(name, [path.name for path in paths]) if position is None else position
        if position is None and not expected:
            raise UserError(f"It has no table {name!r}. {choices(name, stems)}")
        return None if position is None else paths[position]

    usual = [path for path in paths if path.stem.lower() in ("labels", "label")]
    labels = usual if options.labels in (None, NONE) else [named(str(options.labels))]
    if len(labels) > 1 and options.labels is None and wants_labels(expected):
        raise UserError(f"Two tables hold labels: {some(path.name for path in usual)}.")
    views = list(filter(None, map(named, options.views)))
    views = views or [path for path in paths if path not in [*labels, *usual]]
    if not views:
        raise UserError("It has labels, but no table of a view.")
    return views, labels[0] if labels and options.labels != NONE and wants_labels(
        expected
    ) else None


def _text_test(
    file: TableFile, options: TableOptions, expected: Schema | None
) -> Callable[[str], bool]:
    """Which columns are text whatever they hold: by a setting, or as the model knows them."""
    names = [*options.text, *options.label_columns]
    if expected and (view := expected.view(file.name)) and view.columns:
        names += [view.columns[position] for position in view.categories]
    folded = {name.casefold() for name in names}
    return lambda name: name.casefold() in folded


def _read(file: TableFile, key: str | None, is_text: Callable[[str], bool]) -> _Keyed:
    with about(file.path.name):
        at = file.position(key)
        spelt = None if at is None else file.columns[at]
        table = file.read(lambda name: name == spelt or is_text(name))
        if at is None:
            ids = list(map(str, range(len(table))))
        else:
            ids, table = texts(str(key), table.column(at)), table.remove_column(at)
        table = table.select([at for at in range(table.num_columns) if _is_data(table, at)])
        if nameless := [row for row, item in enumerate(ids) if not item]:
            empty = set(np.array(nameless)[_empty_rows(table.take(nameless))].tolist())
            kept = [row for row in range(len(ids)) if row not in empty]
            ids, table = [ids[row] for row in kept], table.take(np.array(kept, np.int64))
        if not table.num_columns:
            raise UserError("It has no column besides the ids.")
        keys.check_ids(ids, str(key))
    return _Keyed(file, table, Cells(file.decimal, file.options.blank, ids))


def _empty_rows(table: pa.Table) -> np.ndarray:
    empty = np.ones(len(table), bool)
    for column in table.columns:
        empty &= np.array(
            [x is None or x != x or not str(x).strip() for x in column.to_pylist()], bool
        )
    return empty


def _is_data(table: pa.Table, position: int) -> bool:
    """False for the nameless columns that programs add: an empty one, or a row counter."""
    if table.field(position).name:
        return True
    column = table.column(position)
    cells = list(filter(None, texts("", column)))
    counts = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
    if not cells or (position == 0 and counts):
        return False
    raise UserError(
        f"A column holds {some(cells, 3)} but has no name. If the header is on another line, "
        "give it with --set views.header=LINE."
    )


def _label_columns(tables: Sequence[_Keyed], names: Sequence[str]) -> _Keyed | None:
    """The table that has these columns, with only them."""
    if not names:
        return None
    for keyed in tables:
        positions = [find(name, keyed.table.column_names) for name in names]
        if None not in positions:
            return replace(keyed, table=keyed.table.select(positions))
    columns = some((name for keyed in tables for name in keyed.table.column_names), 20)
    raise UserError(f"No table has all of the label columns {some(names)}. There are {columns}.")


def _view(
    keyed: _Keyed, rows: np.ndarray, is_text: Callable[[str], bool], labels: Sequence[str]
) -> View:
    folded = {name.casefold() for name in labels}
    table = keyed.table.select([x for x in keyed.table.column_names if x.casefold() not in folded])
    columns = tuple(table.column_names)
    if not columns:
        raise UserError("It has no column besides the ids and the labels.")
    if not len(rows):
        return absent_view(keyed.file.name, len(columns), columns=columns)
    order = np.argsort(rows)
    values, categories = to_matrix(table, keyed.cells, is_text, order)
    counted = columns == tuple(map(str, range(len(columns)))) or keyed.file.options.header == NONE
    view = make_view(keyed.file.name, values, categories=categories)
    return replace(view, rows=rows[order][view.rows], columns=None if counted else columns)


def _labels(keyed: _Keyed, rows: np.ndarray, count: int, options: TableOptions) -> Labels:
    with about(keyed.file.path.name):
        given = table_labels(keyed.table, keyed.cells, options)
    shape = (count, len(given.names))
    values, known = np.zeros(shape, given.values.dtype), np.zeros(shape, bool)
    values[rows], known[rows] = given.values, given.known
    return replace(given, values=values, known=known)
