"""What the readers' errors and warnings share."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mvplatform.errors import UserError

log = logging.getLogger("mvplatform.data")
"""The logger through which a reader tells the user what it did."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the file or variable at the head of every `UserError` raised inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from error
    except MemoryError as error:
        raise UserError(f"{subject}: It declares more data than fits in memory.") from error
    except OSError as error:
        raise UserError(f"{subject}: {error.strerror or error}.") from error


def some(items: Iterable[Any], most: int = 5) -> str:
    """Quote the first few of these items for a message, and count the rest."""
    listed = list(items)
    shown = ", ".join(repr(str(item)[:60]) for item in listed[:most])
    return shown + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def natural(name: str) -> list[Any]:
    """A sort key that puts X2 before X10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [[int(part) if at % 2 else part for at, part in enumerate(parts)], name]
