"""The commands `mvp compare`, `mvp plot`, `mvp tune`, `mvp audit` and `mvp explain`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import lazy_loader

from mvplatform import hookimpl

if TYPE_CHECKING:
    import click

    from mvplatform_toolkit.api import plot as plot
    from mvplatform_toolkit.api import table as table

# With its `__dir__` too, the search for hooks would import these at every command.
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"api": ["plot", "table"]})[0]


@hookimpl
def register_commands() -> Iterable[click.Command]:
    from mvplatform_toolkit.commands import audit, compare, plot, tune
    from mvplatform_toolkit.explain.command import explain

    return compare, plot, tune, audit, explain
