"""One message for a file that its library cannot parse."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mvplatform import UserError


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
