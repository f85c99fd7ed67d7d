"""What the readers' errors and warnings share."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvplatform.errors import UserError

log = logging.getLogger("mvplatform.data")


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


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Around a library's parser, which raises errors of any type on a damaged file."""
    with path.open("rb") as file:
        start = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not start:
        raise UserError("The file is empty.")
    if start.startswith((b"<!doctype", b"<html", b"<?xml", b"<head", b"<!--")):
        raise UserError(f"This is a web page, not {kind}. Download the file itself.")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"This is a Git LFS pointer, not {kind}. Download the file itself.")
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise UserError(f"The file is damaged or truncated, or is not {kind} ({cause}).") from error


def some(items: Iterable[Any], most: int = 5) -> str:
    """The first few of these, quoted, and a count of the rest."""
    listed = list(items)
    shown = ", ".join(repr(str(item)[:60]) for item in listed[:most])
    return shown + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def natural(name: str) -> list[Any]:
    """A sort key that puts X2 before X10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [[int(part) if at % 2 else part for at, part in enumerate(parts)], name]
