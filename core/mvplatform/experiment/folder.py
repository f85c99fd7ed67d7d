"""The folder of one run, which is its record and from which it resumes."""

import json
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from mvplatform.errors import UserError
from mvplatform.experiment import identity, yaml_text
from mvplatform.experiment.document import map_paths
from mvplatform.experiment.files import write, write_json

_MAX_DIFFERENCES = 8


def write_recipe(folder: Path, values: dict[str, Any]) -> None:
    """Files in the working folder are named relative to the recipe, so both can move together."""

    def relative(name: str) -> str:
        path = Path(name).expanduser().resolve()
        if not identity.files_named(str(path)):
            return name
        together = path.is_relative_to(Path.cwd()) and folder.resolve().is_relative_to(Path.cwd())
        return os.path.relpath(path, folder.resolve()) if together else str(path)

    write(folder / "recipe.yaml", yaml_text.dump(map_paths(values, relative)).encode())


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

    def store(self, seed: int, files: dict[str, bytes]) -> None:
        """Write a finished seed, in place of any remains of it."""
        shutil.rmtree(self.seed(seed), ignore_errors=True)
        write(self.seed(seed), files)

    def summary(self, fresh: dict[str, Any]) -> dict[str, Any]:
        """`result.json`, which becomes the fresh one unless it covers the same seeds already."""
        with suppress(FileNotFoundError, UserError):
            if (stored := _read(self.path / "result.json"))["seeds"] == fresh["seeds"]:
                return stored
        write_json(self.path / "result.json", fresh)
        return fresh


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{path} is damaged ({error}). Remove its folder to run it again."
        ) from None
