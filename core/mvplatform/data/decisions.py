"""What a reader decided about a file, for `mvp inspect` to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Part:
    """One table or array that was read."""

    name: str
    samples: int
    id: str | None = None
    """What holds its ids: empty for a nameless column, and None if rows pair by position."""
    transposed: bool = False
    """Whether its samples lie in columns."""
    has_header: bool | None = None
    """None for a format that has no header."""


@dataclass(frozen=True)
class Decisions:
    """How a reader understood a file. It may leave out whatever does not apply."""

    parts: Sequence[Part] = ()
    labels: str | None = None
    """Where the labels were found."""
    groups: str | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The reason for each table, column or array that is not used."""
    shared_ids: Sequence[tuple[str, str, int]] = ()
    """Two tables, and the number of ids that both have."""
    leaks: Sequence[tuple[str, str]] = ()
    """The view and the name of each column that alone gives the labels."""
    codes: Sequence[str] = ()
    """The columns that were read as numbers, but are spelt like `007` or `TRUE`."""
