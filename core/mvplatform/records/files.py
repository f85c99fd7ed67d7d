"""Files that appear whole or not at all, and folders that one process holds at a time."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvplatform.errors import UserError

_PARTIAL = ".partial-"


@contextmanager
def locked(path: Path, marker: str) -> Iterator[None]:
    """Hold a folder that is new, or that has this marker file, and clear its half-written files."""
    import filelock

    if path.is_file():
        raise UserError(f"{path} is a file. Give --out a folder.")
    foreign = [entry.name for entry in path.glob("*") if not entry.name.startswith(".")]
    if foreign and marker not in foreign:
        raise UserError(
            f"{path} already holds other files, such as {min(foreign)}. Give --out a new folder."
        )
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"{path} is in use by another run. Wait, or give another --out.") from None
    try:
        for partial in [*path.glob(f"{_PARTIAL}*"), *path.glob(f"*/{_PARTIAL}*")]:
            _remove(partial)
        yield
    finally:
        lock.release()


def write(path: Path, content: bytes | Mapping[str, bytes]) -> None:
    """A file, or a new folder of files by relative path, that appears whole or not at all."""
    partial = path.with_name(_PARTIAL + path.name)
    try:
        for name, data in ({"": content} if isinstance(content, bytes) else content).items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with (partial / name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        _remove(partial)


def check_output(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse a file name that would replace an input, or join a folder of tables."""
    for source in (Path(name).resolve() for name in inputs):
        if source.exists() and source in (path.resolve(), path.resolve().parent):
            raise UserError(f"{path} would become part of the data {source}. Write it elsewhere.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")


def write_output(path: Path, content: bytes, inputs: Iterable[str | Path] = ()) -> None:
    """Write a file that the user named, after `check_output`."""
    check_output(path, inputs)
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A pipe or a device, such as /dev/stdout, cannot be replaced.
    else:
        write(path.resolve(), content)


def write_json(path: Path, value: Any) -> None:
    write(path, json.dumps(value, indent=1).encode())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
