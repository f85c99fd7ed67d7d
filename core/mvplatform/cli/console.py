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


def new_table(headers: Iterable[str], names: int = 1) -> Table:
    """The first `names` columns are aligned on the left, and the figures on the right."""
    table = Table(box=box.SIMPLE_HEAD)
    for number, header in enumerate(headers):
        table.add_column(header, justify="left" if number < names else "right", overflow="fold")
    return table
