"""The commands `mvp compare`, `mvp plot`, `mvp tune` and `mvp audit`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from mvplatform import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def register_commands() -> Iterable[click.Command]:
    from mvplatform_toolkit.commands import audit, compare, plot, tune

    return compare, plot, tune, audit
