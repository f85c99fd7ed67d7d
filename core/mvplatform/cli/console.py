"""The tables that commands print. Names from data stay plain text."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table


def new_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def new_table(headers: Iterable[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for number, header in enumerate(headers):
        table.add_column(header, justify="right" if number else "left", overflow="fold")
    return table
