"""Files that appear whole or not at all, and folders that one process holds at a time."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pydantic

from mvplatform.errors import UserError

_PARTIAL = ".partial-"


@dataclass
class _Run:
    key: str
    identity: dict[str, Any]


@dataclass
class _Cell:
    cell: dict[str, Any]
    name: str
    folder: str


@dataclass
class _Study:
    format: int
    name: str
    cells: Annotated[list[_Cell], pydantic.Field(min_length=1)]


_FORMS = {"run.json": _Run, "study.json": _Study}


@contextmanager
def locked(path: Path, marker: str, form: type | None = None) -> Iterator[None]:
    """Hold a folder that is new, or that has this marker file, and clear its half-written files.

    `form` is a dataclass of what the marker holds. A user's own file of that name does not fit it.
    """
    import filelock

    if path.is_file():
        raise UserError(f"{path} is a file. Give --out a folder.")
    foreign = [entry.name for entry in path.glob("*") if not entry.name.startswith(".")]
    if foreign and marker not in foreign:
        raise UserError(
            f"{path} already holds other files, such as {min(foreign)}. Give --out a new folder."
        )
    try:
        if foreign:
            pydantic.TypeAdapter(form or _FORMS[marker]).validate_json((path / marker).read_bytes())
    except pydantic.ValidationError:
        raise UserError(
            f"{path / marker} was not written by mvp, or is damaged. Give --out a new folder."
        ) from None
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
    """Write a file, or a new folder of files by relative path, whole or not at all."""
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


def write_json(path: Path, value: Any) -> None:
    """Write a JSON file whole or not at all."""
    write(path, json.dumps(value, indent=1).encode())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
