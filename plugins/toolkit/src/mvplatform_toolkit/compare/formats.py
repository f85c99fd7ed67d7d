"""Tables as text for a terminal, and as Markdown. Names from data are escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence

import click
from rich.cells import cell_len

from mvplatform_toolkit.compare.tables import Cell, Score, Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])")


def terminal(tables: Iterable[Table], notes: list[str]) -> Iterator[str]:
    # Rich's own tables take seconds for each thousand rows.
    for table in tables:
        columns = enumerate(zip(table.header, *table.rows, strict=True))
        aligned = [_aligned(column, is_name=at < table.stubs) for at, column in columns]
        header, *lines = ("  ".join(row) for row in zip(*aligned, strict=True))
        yield click.style(one_line(table.title), bold=True)
        yield from (header.rstrip(), "─" * cell_len(header), *map(str.rstrip, lines), "")
    yield from map(one_line, notes)


def _aligned(column: Sequence[Cell], is_name: bool) -> Iterator[str]:
    """Figures line up on the right, and their signs follow them."""
    texts = [x.figure if isinstance(x, Score) else one_line(x) for x in column]
    signs = [
        ("", " *", " +")[x.place] + f" {x.marks}".rstrip() if isinstance(x, Score) else ""
        for x in column
    ]
    width, room = max(map(cell_len, texts)), max(map(len, signs))
    for text, sign in zip(texts, signs, strict=True):
        gap, shown = (
            " " * (width - cell_len(text)),
            click.style(text, bold=True) if "*" in sign else text,
        )
        yield (shown + gap if is_name else gap + shown) + sign.ljust(room)


def markdown(tables: Iterable[Table], notes: list[str]) -> Iterator[str]:
    def escaped(cell: Cell) -> str:
        if isinstance(cell, Score):
            figure = ("{}", "**{}**", "<ins>{}</ins>")[cell.place].format(cell.figure)
            return f"{figure} {cell.marks}".rstrip()
        return _MARKDOWN.sub(r"\\\g<0>", one_line(cell))

    for table in tables:
        cells: list[Sequence[Cell]] = [table.header, *table.rows]
        header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in cells)
        rule = "|---" * table.stubs + "|---:" * (len(table.header) - table.stubs) + "|"
        yield from (f"### {escaped(table.title)}", "", header, rule, *rows, "")
    yield from (f"- {escaped(note)}" for note in notes)


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)
