"""Delimited text, as programs and spreadsheets write it."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from mvplatform import UserError
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.data import tidy

_FIRST_LINES = 30
_SEPARATORS = "\t;,|"
_BLOCK_BYTES = 1 << 26  # Arrow's default of 1 MB makes wide tables several times slower.
_DECIMAL_COMMA = re.compile(r"\s*(?![+-]?[1-9]\d{0,2},\d{3}\s*$)[+-]?\d+,\d+([eE][+-]?\d+)?\s*")
"""1,5 but not 1,234, which may be a thousand."""


@dataclass(frozen=True)
class Dialect:
    sep: str
    decimal: str
    names: list[str]
    skip: int
    """The lines above the first row of data."""


def read_dialect(path: Path, options: TableOptions) -> Dialect:
    """The settings, with what they leave open taken from the first lines."""
    lines = _first_lines(path, options)
    given = "\t" if options.sep == "tab" else options.sep
    start = options.header - 1 if isinstance(options.header, int) else 0
    sep = given or max(_SEPARATORS, key=lambda sep: _regularity(_rows(lines[start:], sep)))
    rows = {end + start: cells for end, cells in _rows(lines[start:], sep).items()}
    if not rows:
        raise UserError("The table is empty." if not start else f"It has no line {start + 1}.")
    if options.header == NONE:
        skip, names = 0, list(map(str, range(len(next(iter(rows.values()))))))
    else:
        skip = min(rows) if options.header else _header(rows, options.id or "id")
        names = list(map(tidy, rows[skip]))
    cells = (cell for end, row in rows.items() if end > skip for cell in row)
    commas = options.decimal is None and any(map(_DECIMAL_COMMA.fullmatch, cells))
    return Dialect(sep, options.decimal or ("," if commas else "."), names, skip)


def read_csv(
    path: Path, dialect: Dialect, options: TableOptions, is_text: Iterable[bool]
) -> pa.Table:
    """The table. The columns that `is_text` marks keep their spelling, such as 007."""
    places = list(map(str, range(len(dialect.names))))
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(dialect.sep + ' \t"'):
            return "skip"
        ragged.append(row)
        return "error"

    reading = pa.csv.ReadOptions(
        column_names=places,
        skip_rows=dialect.skip,
        encoding=options.encoding,
        block_size=_BLOCK_BYTES,
        use_threads=False,
    )
    parts = pa.csv.ParseOptions(
        delimiter=dialect.sep, newlines_in_values=True, invalid_row_handler=on_ragged
    )
    converting = pa.csv.ConvertOptions(
        column_types=dict.fromkeys(compress(places, is_text), pa.string()),
        null_values=[*pa.csv.ConvertOptions().null_values, *options.blank],
        decimal_point=dialect.decimal,
    )
    with parsing(path, "a table"):
        try:
            table = pa.csv.read_csv(path, reading, parts, converting)
        except (pa.ArrowInvalid, UnicodeError) as error:
            if ragged:
                raise _ragged(ragged[0], dialect) from error
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise _not_encoded(options) from error
            raise
    if pa.binary() in table.schema.types:
        raise _not_encoded(options)
    return table.rename_columns(dialect.names)


def _first_lines(path: Path, options: TableOptions) -> list[str]:
    try:
        codecs.lookup(options.encoding)
    except LookupError as error:
        raise UserError(f"views.encoding: there is no encoding {options.encoding!r}.") from error
    count = _FIRST_LINES + (options.header if isinstance(options.header, int) else 0)
    with parsing(path, "a table"), path.open(encoding=options.encoding, newline="") as file:
        try:
            lines = list(islice(file, count))
        except UnicodeError as error:
            raise _not_encoded(options) from error
    if "\0" in lines[0]:
        raise _not_encoded(options)
    return [lines[0].removeprefix("\ufeff"), *lines[1:]]


def _rows(lines: list[str], sep: str) -> dict[int, list[str]]:
    """The rows that hold anything, by the line on which each ends."""
    reader = csv.reader(lines, delimiter=sep)
    try:
        numbered = [(reader.line_num, row) for row in reader]
    except csv.Error:  # A cell of 128 kB: a wide line, and the wrong separator.
        return {}
    return {end: row for end, row in numbered if any(map(str.strip, row))}


def _regularity(rows: dict[int, list[str]]) -> tuple[int, int]:
    """How many rows split into the same number of cells, and that number."""
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header(rows: dict[int, list[str]], key: str) -> int:
    """The row that names the id column, else the first that is more than a title."""
    filled = {end: [x.strip().casefold() for x in row if x.strip()] for end, row in rows.items()}
    wide = [end for end, cells in filled.items() if len(cells) > 1] or list(rows)
    return next((end for end in wide if key.casefold() in filled[end]), wide[0])


def _ragged(row: Any, dialect: Dialect) -> UserError:
    return UserError(
        f"The row {row.text[:60]!r} has {row.actual_columns} cells separated by {dialect.sep!r}, "
        f"but the header has {row.expected_columns}. The file may be truncated, or hold notes. "
        "--set views.sep=CHARACTER and --set views.header=LINE say how it is laid out."
    )


def _not_encoded(options: TableOptions) -> UserError:
    return UserError(
        f"It is not {options.encoding} text. Name its encoding, as in --set views.encoding=cp1252 "
        "or --set views.encoding=utf-16, or save it as UTF-8."
    )
