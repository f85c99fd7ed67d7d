"""Unpacking a tar archive within limits, and within one folder."""

import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from mvplatform import UserError
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.data import GIB, MAX_BYTES, check_bytes, check_members

_MAX_EXPANSION = 1000
_MAX_HEADER_BYTES = 1 << 20
_HEADERS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE)


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        # tarfile reads an extended header whole, before the caller sees any size.
        if self.type in (*_HEADERS, tarfile.SOLARIS_XHDTYPE) and self.size > _MAX_HEADER_BYTES:
            raise UserError(f"It has a header of {self.size:,} bytes, above the limit of 1 MiB.")
        return super()._proc_member(archive)  # type: ignore[misc]


def unpack(path: Path, folder: Path, wanted: Callable[[str], bool]) -> list[Path]:
    """Write the plain files whose names are wanted straight into the folder.

    Only the last part of a member's name is used and links are never made, so nothing can land
    anywhere else.
    """
    limit = min(MAX_BYTES, GIB + _MAX_EXPANSION * path.stat().st_size)
    written, total = [], 0
    with parsing(path, "a tar archive"), tarfile.open(path, tarinfo=_Member) as archive:
        for count, member in enumerate(archive, 1):
            total += max(0, member.size)
            check_members(count)
            check_bytes(f"Unpacked as far as {member.name[:80]!r}, it", total, limit)
            target = folder / PurePosixPath(member.name).name
            if member.isfile() and target.parent == folder and wanted(target.name):
                if target in written:
                    raise UserError(f"It has two files called {target.name}.")
                _copy(archive.extractfile(member), target)
                written.append(target)
    return written


def _copy(source: Any, target: Path) -> None:
    try:
        with source, target.open("xb") as file:
            shutil.copyfileobj(source, file, 1 << 20)
    except OSError as error:
        if error.errno is None:  # The decompressor's, not the disk's.
            raise
        raise UserError(f"Cannot unpack into {target.parent}: {error.strerror}.") from error
