"""Compressed tables, which are measured as they stream by before any of them is kept."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvplatform import UserError
from mvplatform.data import GIB, MAX_BYTES, check_bytes, check_members, check_shape, some

_MAX_EXPANSION = 100
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED = (*_OPENERS, ".zip")


def unpacked_limit(path: Path) -> int:
    return min(MAX_BYTES, GIB + _MAX_EXPANSION * path.stat().st_size)


def checked_members(archive: zipfile.ZipFile, path: Path) -> list[zipfile.ZipInfo]:
    check_members(len(members := archive.infolist()))
    check_bytes("Unpacked, it", sum(member.file_size for member in members), unpacked_limit(path))
    return members


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The bytes of a plain or compressed file."""
    if path.suffix.lower() != ".zip":
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [member.filename for member in checked_members(archive, path)]
        names = [name for name in names if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise UserError(f"It should hold one table, not {some(names) or 'none'}. Unpack it.")
        with archive.open(names[0]) as file:
            yield file


def unpacked_size(path: Path) -> int:
    """In bytes, if it is within the limit. Only a zip file declares it."""
    if path.suffix.lower() not in PACKED:
        return path.stat().st_size
    size, lines, limit = 0, 0, unpacked_limit(path)
    with opened(path) as file:
        while block := file.read(1 << 20):
            size += len(block)
            check_bytes("Unpacked, it", size, limit)
            check_shape("The table", (lines := lines + block.count(b"\n"),), 1)
    return size
