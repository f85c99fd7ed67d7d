"""Result folders. They are the record: locked while in use, written atomically, resumable."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from mvplatform.errors import UserError
from mvplatform.experiment import identity, yaml_text
from mvplatform.experiment.document import map_paths

_PARTIAL = ".partial-"
_MAX_DIFFERENCES = 8


@contextmanager
def locked(path: Path, marker: str) -> Iterator[None]:
    """Hold a folder that is new, or that has this marker file, and clear its half-written files."""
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


def write_output(path: Path, content: bytes, inputs: Iterable[str | Path] = ()) -> None:
    """A file that the user named. It never replaces an input, nor joins a folder of tables."""
    for source in (Path(name).resolve() for name in inputs):
        if source.exists() and source in (path.resolve(), path.resolve().parent):
            raise UserError(f"{path} would become part of the data {source}. Write it elsewhere.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A pipe or a device, such as /dev/stdout, cannot be replaced.
    else:
        write(path.resolve(), content)


def write_json(path: Path, value: Any) -> None:
    write(path, json.dumps(value, indent=1).encode())


def write_recipe(folder: Path, values: dict[str, Any]) -> None:
    """Files in the working folder are named relative to the recipe, so both can move together."""

    def relative(name: str) -> str:
        path = Path(name).expanduser().resolve()
        if not identity.files_named(str(path)):
            return name
        together = path.is_relative_to(Path.cwd()) and folder.resolve().is_relative_to(Path.cwd())
        return os.path.relpath(path, folder.resolve()) if together else str(path)

    write(folder / "recipe.yaml", yaml_text.dump(map_paths(values, relative)).encode())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class RunFolder:
    """The folder of one recipe or cell. It is refused if it belongs to another identity."""

    MARKER = "run.json"

    def __init__(self, path: Path, parts: dict[str, Any]) -> None:
        self.path = path
        self.is_new = not (path / self.MARKER).exists()
        if self.is_new:
            write_json(path / self.MARKER, {"key": uuid.uuid4().hex, "identity": parts})
        marker = _read(path / self.MARKER)
        self.key: str = marker["key"]
        """Finds its runs in MLflow, wherever the folder is moved."""
        if changes := identity.differences(marker["identity"], parts):
            if self.finished_seeds():
                raise UserError(
                    f"{path} holds another run: {'; '.join(changes[:_MAX_DIFFERENCES])}. "
                    "Give another --out, or remove that folder."
                )
            # Nothing finished there, so the corrected recipe may take it over.
            self.key, self.is_new = uuid.uuid4().hex, True
            write_json(path / self.MARKER, {"key": self.key, "identity": parts})

    def seed(self, seed: int) -> Path:
        return self.path / f"seed-{seed}"

    def finished_seeds(self) -> list[int]:
        names = (
            path.parent.name.removeprefix("seed-") for path in self.path.glob("seed-*/result.json")
        )
        return sorted(int(name) for name in names if name.isdigit())

    def record(self, seed: int) -> dict[str, Any]:
        return _read(self.seed(seed) / "result.json")


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{path} is damaged ({error}). Remove its folder to run it again."
        ) from None
