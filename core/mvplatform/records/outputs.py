"""Files that a user names with `--out`. Nothing that the user made is replaced unasked."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from mvplatform.errors import UserError
from mvplatform.records.files import write

LEDGER = ".mvp-outputs"
"""The file beside the outputs that lists each one's name, command and checksum."""


@dataclass(frozen=True)
class Writer:
    """Writes a command's files, and replaces only what that command wrote before."""

    command: str
    inputs: Sequence[str | Path] = ()
    """Files and data folders that the command reads. Not even `force` changes them."""
    force: bool = False
    is_data: bool = False
    """Whether its files are meant to be read as views."""

    def check(self, path: Path, content: bytes | None = None) -> None:
        """Refuse a path that may not be written. Call it before long work, to fail early."""
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file.")
        for source in (Path(name).expanduser() for name in self.inputs):
            if source.is_dir() and _joins(path, source):
                raise UserError(
                    f"{path} would become part of the data {source}. Write it elsewhere."
                )
            if source.is_file() and _same(path, source):
                raise UserError(f"{path} is an input of this command. Write to another file.")
        if self.force or not path.is_file() or not (size := path.stat().st_size):
            return
        is_equal = content is not None and len(content) == size and path.read_bytes() == content
        if not is_equal and all(entry["command"] != self.command for entry in _entries(path)):
            raise UserError(
                f"{path} exists, and is not an unchanged output of `mvp {self.command}`. Give "
                "another name, or replace it with --force."
            )

    def write(self, path: Path, content: bytes) -> None:
        self.check(path, content)
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # A pipe or a device cannot be replaced.
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        checksum = xxhash.xxh3_128_hexdigest(content)
        entry = {"name": path.name, "command": self.command, "is_data": self.is_data}
        if (entry := entry | {"checksum": checksum}) not in _ledger(path):
            # Appending first is safe if the command is killed, or if others write here too.
            with path.with_name(LEDGER).open("a", encoding="ascii") as ledger:
                ledger.write(json.dumps(entry) + "\n")
        write(path, content)


def is_report(path: Path) -> bool:
    """Whether a command wrote this file for people to read, so that it is no view."""
    return any(not entry["is_data"] for entry in _entries(path))


def _ledger(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(OSError), path.with_name(LEDGER).open("rb") as ledger:
        for line in ledger:
            with suppress(ValueError, TypeError, KeyError):
                entry = json.loads(line)
                if entry["name"] == path.name:
                    yield {key: entry[key] for key in ("name", "command", "is_data", "checksum")}


def _entries(path: Path) -> list[dict[str, Any]]:
    """What is recorded of the file's present content."""
    if not (entries := list(_ledger(path.resolve()))):
        return []
    checksum = xxhash.xxh3_128_hexdigest(path.read_bytes())
    return [entry for entry in entries if entry["checksum"] == checksum]


def _same(path: Path, other: Path) -> bool:
    return path.exists() and other.exists() and path.samefile(other)


def _joins(path: Path, folder: Path) -> bool:
    """Whether it would lie in the folder, or is one of the user's files in or below it."""
    if _same(path.parent, folder) or _same(path.resolve().parent, folder):
        return True
    if not path.is_file() or is_report(path):
        return False
    below = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return any(_same(path, file) for file in below)
