"""Excel workbooks, in which each sheet is a table."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mvplatform import UserError
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.builtin.readers.tables.cells import Spelling, decimal_mark, spelt, tidied
from mvplatform.builtin.readers.tables.header import FIRST_ROWS, find_header, to_columns
from mvplatform.builtin.readers.tables.packed import checked_members
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import check_shape

_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_MOST_EMPTY_CELLS = 5_000_000
_CELL_BYTES = 128
"""What a cell costs in calamine's rectangle and then in Python, even if it is empty."""
Size = tuple[str, int, int, int]
"""A sheet's name, its rows and columns, and the number of its filled cells."""


class Workbook:
    def __init__(self, path: Path) -> None:
        self.path = path
        with parsing(path, "an Excel workbook"), path.open("rb") as file:
            _check_sizes(_zipped_sizes(path) if zipfile.is_zipfile(path) else _xls_sizes(path))
            book = CalamineWorkbook.from_filelike(file)
            sheets = [x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
            self._sheets = {
                x.name: book.get_sheet_by_name(x.name, load_merged_cells=True) for x in sheets
            }
        sheets = [x for x in sheets if self._sheets[x.name].height]
        self.hidden = [x.name for x in sheets if x.visible != SheetVisibleEnum.Visible]
        self.sheets = [x.name for x in sheets if x.name not in self.hidden]

    def read(self, sheet: str, options: TableOptions, known: set[str]) -> Table:
        # Lines are counted from the top of the sheet, and columns from the first that is used.
        cells = self._sheets[sheet]
        top, left = cells.start or (0, 0)
        above = [[""] * cells.width] * (0 if options.header == NONE else top)
        with parsing(self.path, "an Excel workbook"):
            typed = cells.to_python()
        written = decimal_mark(x for row in typed for x in row if isinstance(x, str))
        mark = options.decimal or written or "."
        rows = above + [
            tidied([spelt(x).replace(".", mark) if type(x) is float else spelt(x) for x in row])
            for row in typed
        ]
        first = len(above) + options.above_header + FIRST_ROWS
        header = find_header(rows[:first], options, known)
        texts = to_columns(header, rows[header.start :])
        # A cell that is merged downwards, as a patient's is over the visits, holds for each row.
        for (high, at), (low, _) in cells.merged_cell_ranges:
            high, low = (row - top + len(above) - header.start for row in (high, low))
            if 0 <= high < len(column := texts.get(at - left, [])):
                column[high : low + 1] = [column[high]] * len(column[high : low + 1])
        return Table(header.names, texts, None, Spelling.of(options, mark), header.given)


def _check_sizes(sheets: Iterable[Size]) -> None:
    """calamine fills the rectangle up to the furthest cell, however few cells there are."""
    area, filled = 0, 0
    for name, rows, columns, count in sheets:
        check_shape(f"The sheet {name}", (rows, columns), _CELL_BYTES)
        area, filled = area + rows * columns, filled + count
        if area > _MOST_EMPTY_CELLS + 100 * filled:
            raise UserError(
                f"The sheet {name} spans {rows:,} rows and {columns:,} columns with only {count:,} "
                "cells, which is above the limit of empty cells. Delete its stray cells."
            )


def _zipped_sizes(path: Path) -> Iterator[Size]:
    with zipfile.ZipFile(path) as archive:
        for member in checked_members(archive, path):
            rows, columns, count, rest = 0, 0, 0, b""
            with archive.open(member) as file:
                while block := file.read(1 << 22):
                    cells, rest = _CELL.findall(rest + block), block[-1024:]
                    count += len(cells)
                    rows = max([rows, *map(int, {row for _, row in cells})])
                    columns = max([columns, *map(_column, {letters for letters, _ in cells})])
            yield Path(member.filename).stem, rows, columns, count


def _xls_sizes(path: Path) -> Iterator[Size]:
    """xlrd keeps only as much of each row as is used, and loads one sheet at a time."""
    import xlrd

    with xlrd.open_workbook(path, io.StringIO(), on_demand=True, ragged_rows=True) as book:
        for at, sheet in enumerate(book):
            count = sum(sum(map(bool, sheet.row_types(row))) for row in range(sheet.nrows))
            yield sheet.name, sheet.nrows, sheet.ncols, count
            book.unload_sheet(at)


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))
