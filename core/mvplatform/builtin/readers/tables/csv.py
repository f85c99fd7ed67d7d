"""Delimited text. Python's csv module reads it, and Arrow does the same faster for large files."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mvplatform import UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.builtin.readers.tables.cells import Spelling, as_number, decimal_mark, tidied
from mvplatform.builtin.readers.tables.header import (
    FIRST_ROWS,
    even_rows,
    find_header,
    is_id_like,
    to_columns,
)
from mvplatform.builtin.readers.tables.packed import opened, unpacked_size
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import check_columns

_SEPARATORS = "\t;,|"
"""In order of preference, where several split the lines equally well."""
_LARGE_BYTES = 1 << 21
_WIDE = 10_000
_MAX_LINE = 1 << 25
_END = "\0end"


def read_csv(path: Path, options: TableOptions, known: set[str]) -> Table:
    with parsing(path, "a table"):
        size = unpacked_size(path)
        with text_lines(path, options) as lines:
            first = _first(lines, options.above_header)
        sep = _separator(first, options)
        reader = csv.reader(_stripped(first, sep), delimiter=sep, skipinitialspace=True)
        ends, head = zip(*((reader.line_num, tidied(row)) for row in reader), strict=True)
        header = find_header(head, options, known)
        head = head[header.start :]
        mark = options.decimal or decimal_mark(chain.from_iterable(head))
        spelling = Spelling.of(options, mark, sep)

        def rows() -> Iterator[list[str]]:
            return even_rows(header, _rows(path, sep, header.start, options))

        if size <= _LARGE_BYTES:
            numbers, texts = None, to_columns(header, rows())
        else:
            from mvplatform.builtin.readers.tables import arrow

            width, skip = len(header.names), ends[header.start - 1] if header.start else 0
            words, found = arrow.word_columns(header.names, head, spelling, options), None
            if width <= _WIDE:
                found = arrow.read_by_columns(path, skip, width, words, spelling, options.encoding)
            numbers, texts = found or arrow.read_by_rows(rows, width, words, spelling)
    mark = mark or decimal_mark(chain.from_iterable(texts.values()))
    table = Table(header.names, texts, numbers, Spelling.of(options, mark, sep), header.given)
    if sep != "," and not mark:
        _refuse_thousands(table, options)
    return table


@contextmanager
def text_lines(path: Path, options: TableOptions) -> Iterator[Iterator[str]]:
    try:
        utf8 = codecs.lookup(options.encoding).name == "utf-8"
    except LookupError as error:
        raise UserError(f"views.encoding: there is no encoding {options.encoding!r}.") from error
    wrong = UserError(
        f"It is not {options.encoding} text. Name its encoding, as in --set views.encoding=cp1252 "
        "or --set views.encoding=utf-16, or save it as UTF-8. If the other tables differ, name it: "
        f"--set 'views.tables={{{path.name}: {{encoding: utf-16}}}}'."
    )

    def lines(file: io.TextIOWrapper) -> Iterator[str]:
        while line := file.readline(_MAX_LINE):
            if line.count("\0") > len(line) / 4:  # As UTF-16 does.
                raise wrong
            if len(line) == _MAX_LINE:
                raise UserError("It has a line longer than the limit of 32 MiB.")
            yield line

    encoding = "utf-8-sig" if utf8 else options.encoding
    with opened(path) as raw, io.TextIOWrapper(raw, encoding) as file:
        try:
            yield lines(file)
        except UnicodeError as error:
            raise wrong from error


def _first(lines: Iterator[str], above: int) -> list[str]:
    """The lines that show the layout, of which a very wide table gives fewer."""
    first, size = [], 0
    for line in islice(lines, above + FIRST_ROWS):
        check_columns(max(map(line.count, _SEPARATORS)))
        first.append(line)
        size += len(line)
        if size > _LARGE_BYTES and len(first) > above + 4:
            break
    if not any(map(str.strip, first)):
        raise UserError("The table is empty.")
    csv.field_size_limit(max(_MAX_LINE, csv.field_size_limit()))
    return [first[0].removeprefix("\ufeff"), *first[1:]]


def _stripped(lines: Iterable[str], sep: str) -> Iterable[str]:
    return (line.strip() + "\n" for line in lines) if sep == " " else lines


def _separator(lines: list[str], options: TableOptions) -> str:
    if options.sep:
        return {"tab": "\t", "space": " "}.get(options.sep, options.sep)
    text = "".join(lines[options.above_header :])
    # Quotes and what they hold would mislead the sniffer.
    lines = re.sub(r'"[^"]*("|$)', "0", text).replace("'", "").replace("\r", "").split("\n")
    lines = [line for line in lines if line.strip()]
    if sep := _sniffed(lines, _SEPARATORS):
        return sep if sep in lines[0] or not _is_one_column(lines, sep) else ","
    # Spaces also lie within names, so they count only beside numbers or quotes, or if all agree.
    words = [line.split() for line in lines] or [[""]]
    likely = len(set(map(len, words))) == 1 or any(as_number(x) is not None for x in words[-1])
    has_names = len(words[0]) == 1 or all(as_number(x) is None for x in words[-1])
    if not likely or (has_names and _is_one_column(lines, " ")):
        return ","
    return _sniffed(list(map(" ".join, words)), " ") or ","


def _is_one_column(lines: list[str], sep: str) -> bool:
    """Whether the second line starts with a word that recurs, and so is no header and no id."""
    firsts = [line.strip().partition(sep)[0] for line in lines[1:]] or [""]
    is_word = firsts[0] and as_number(firsts[0]) is None and not lines[0].startswith("#")
    return bool(is_word) and firsts[0] in firsts[1:]


def _sniffed(lines: list[str], separators: str) -> str | None:
    """The separator that the lines agree on, below as few lines of title as possible."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(separators)
    for start in range(max(1, len(lines) - 1)):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(lines[start:]), separators).delimiter
    return None


def _rows(path: Path, sep: str, start: int, options: TableOptions) -> Iterator[list[str]]:
    with text_lines(path, options) as lines:
        marked = chain(_stripped(lines, sep), [_END])
        for row in islice(csv.reader(marked, delimiter=sep, skipinitialspace=True), start, None):
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                raise UserError(f"It has an unclosed quote, at {row[-1][:40]!r}.")
            yield row


def _refuse_thousands(table: Table, options: TableOptions) -> None:
    """Where commas are the decimal marks, files have semicolons and 4.327 is a whole number."""
    exempt = {at for name in [*options.text, *options.drop] for at in table.matching(name)}
    for at in sorted(set(table.free()) - exempt):
        if (values := table.values(at)) is None or is_id_like(table.columns[at]):
            continue
        marked = np.isfinite(values) & (values != np.round(values))
        beside_whole = (values == np.round(values)).any()
        if marked.any() and (beside_whole or table.spelling.sep == ";"):
            cells = table.text(at)
            raise UserError(
                f"Column {table.columns[at]!r} holds {cells[marked.argmax()]!r}, where the point "
                "may mark decimals or thousands. Give the decimal mark: --set views.decimal=. or "
                "--set views.decimal=, (a comma)."
            )
