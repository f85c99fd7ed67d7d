"""Which row of a text file or a sheet names the columns."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from mvplatform import UserError
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables.cells import BLANKS, as_number, tidied
from mvplatform.data import check_shape, some

FIRST_ROWS = 30
_FIRST_COLUMNS = 200
_ID_LIKE = re.compile(
    r"(.*[\W_])?id|id[\W_].*|(?-i:.*[a-z]I[Dd])|index|barcode|accession"
    r"|(sample|patient|subject|participant|cell|case|record|row)[\W_]?(id|names?|no\.?|nr|number)?",
    re.IGNORECASE,
)
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int
    """The first row of data."""
    given: bool = True
    """False if the file has none, and the columns are numbered."""


def is_id_like(name: str) -> bool:
    return bool(_ID_LIKE.fullmatch(name))


def spelt_columns(names: Sequence[str], options: TableOptions) -> set[int]:
    """The columns whose spelling may matter, such as an id 007."""
    named = [*options.ids, *options.text, *options.label_columns, options.groups or "label"]
    folded = {name.casefold() for name in named}
    return {at for at, name in enumerate(names) if name.casefold() in folded or is_id_like(name)}


def find_header(rows: Sequence[Row], options: TableOptions, known: Container[str]) -> Header:
    """The header among a table's first rows. `known` are the columns of a saved model."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise UserError("The table is empty.")
    top = next((at for at in filled if rows[at][0].partition(" ")[0] != "#"), filled[0])
    if options.header == NONE:
        return Header(_numbered(rows[top]), 0 if top == filled[0] else top, False)
    ids = {name.casefold() for name in options.ids or ["id"]}
    if options.header is None:
        # Of the comments at the top, only the last may name the columns.
        at = _below_titles(rows, filled[max(0, filled.index(top) - 1) :], ids)
    elif (at := next((at for at in filled if at >= options.above_header), -1)) < 0:
        raise UserError(f"It has no line {options.header}. Correct views.header.")
    row, body = rows[at], [rows[below] for below in filled if below > at]
    labels = {name for name in ["label", *options.label_columns] if as_number(name) is None}
    is_known = row[0].casefold() in ids or any(cell.casefold() in known for cell in row[:2])
    is_sure = options.header or is_known or not labels.isdisjoint(row)
    if not is_sure and _is_data(row, body, options):
        return Header(_numbered(row), at, False)
    return Header(_names(list(row), body), at + 1)


def even_rows(header: Header, rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """The rows below the header, each as long as it is. Only blanks may be added or cut."""
    width = len(header.names)
    for line, row in enumerate(rows, header.start + 1):
        if len(row) == width:
            yield row
        elif any(map(str.strip, row)):
            if any(header.names[len(row) :]) or any(map(str.strip, row[width:])):
                raise UserError(
                    f"Row {line} has {len(row)} cells ({some(row, 3)}), but the header has "
                    f"{width}. The file may be truncated, or hold notes. --set views.sep=CHARACTER "
                    "and --set views.header=LINE say how it is laid out."
                )
            check_shape("The table", (line, width), 64)
            yield [*row[:width], *[""] * (width - len(row))]


def to_columns(header: Header, rows: Iterable[Row]) -> dict[int, list[str]]:
    columns = list(zip(*rows, strict=True)) or [()] * len(header.names)
    return {at: tidied(cells) for at, cells in enumerate(columns)}


def _numbered(row: Row) -> list[str]:
    return list(map(str, range(len(row))))


def _usual_length(rows: Iterable[Row]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]


def _extent(row: Row) -> int:
    """The length without trailing empty cells."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at]), 0)


def _names(names: list[str], body: Sequence[Row]) -> list[str]:
    width = _usual_length(body)
    if names[0] == "#" and len(names) == width + 1 > 1:  # As `np.savetxt` writes a header.
        names = names[1:]
    names[0] = names[0].removeprefix("# ")
    is_short = len(names) == width - 1 and any(_extent(row) == width for row in body)
    if is_short and names[0].casefold() != "id":  # R's `write.table` gives row names no cell.
        return ["", *names]
    return names[: _extent(names)] + [""] * (0 if is_short else width - _extent(names))


def _over_numbers(row: Row, body: Sequence[Row]) -> list[str]:
    """The row's cells that stand above columns of numbers."""

    def is_numeric(at: int) -> bool:
        cells = [x[at] for x in body if at < len(x) and x[at].lower() not in BLANKS]
        return bool(cells) and None not in map(as_number, cells)

    return [cell for at, cell in enumerate(row[:_FIRST_COLUMNS]) if is_numeric(at)]


def _below_titles(rows: Sequence[Row], filled: list[int], ids: set[str]) -> int:
    """The first row that spans the table, unless a later one is plainly the header."""
    below = [rows[at] for at in filled[1:] or filled]
    width = min(_usual_length(below), max(map(_extent, below)))

    def spans(row: Row) -> bool:
        cells = list(filter(None, row))
        if len(cells) > 1 or width == 1 or as_number(cells[0]) is not None:
            return len(row) >= width - 1
        # R heads one column beside its row names with `,name` or with `name`.
        return width == 2 and (not row[0] or (len(row) == 1 and " " not in row[0]))

    def names_id(row: Row) -> bool:
        return not ids.isdisjoint(map(str.casefold, row))

    first, *later = [at for at in filled if spans(rows[at])] or filled
    for at in () if names_id(rows[first]) else later:
        row, above = rows[at], rows[at - 1]
        cells = _over_numbers(row, [rows[x] for x in filled if x > at])
        words = [as_number(cell) is None and cell.lower() not in BLANKS for cell in cells]
        if not any(above) or len(above) < width or above[0].startswith("#"):
            if (words and all(words)) or (all(row[1:width]) and (not row[0] or is_id_like(row[0]))):
                return at
        elif words and all(words) and names_id(row):
            return at
    return first


def _is_data(row: Row, body: Sequence[Row], options: TableOptions) -> bool:
    """Whether the row holds numbers, like those below it. It is refused if it may be either."""
    cells = [x for x in _over_numbers(row, body or [row]) if x.lower() not in BLANKS]
    numbers = [number for number in map(as_number, cells) if number is not None]
    is_nameless = not row[0] and not any("." in x[0] and as_number(x[0]) for x in body)
    if len(row) > 1 and all(cell.lower() in BLANKS for cell in row):  # It lacks this view.
        return True
    if 2 * len(numbers) <= len(cells) or is_nameless or is_id_like(row[0]):
        return False
    are_whole = all(number.is_integer() for number in numbers)
    # Years and wavelengths rise, which a few measurements also do by chance.
    rises = len(numbers) > (2 if are_whole else 3) and all(a < b for a, b in pairwise(numbers))
    rises |= len(numbers) > 4 and all(a > b for a, b in pairwise(numbers))  # Wavenumbers fall.
    if cells == _numbered(cells):  # pandas numbers its columns.
        below = (x for line in body for x in (line[:1] if cells == [row[0]] else line) if x)
        if len(cells) > 3 or not all(map(str.isdigit, below)):
            return False
    elif len(numbers) < len(cells):
        if rises or are_whole or options.samples == "columns":
            return False
    elif as_number(row[0]) is None and row[0].lower() not in BLANKS:
        if options.samples == "columns" or (rises and not re.search(r"\d", row[0])):
            return False
    elif not rises:
        return True
    raise UserError(
        f"Its first row, {some(row, 3)}, may be the header or a sample. Say which: "
        "--set views.header=1 (the header's line), or --set views.header=none."
    )
