"""The folder of one run, which is its record and from which it resumes."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mvplatform.errors import UserError
from mvplatform.recipe import yaml_text
from mvplatform.recipe.document import Document, map_paths, paths_named
from mvplatform.records import identity
from mvplatform.records.files import locked, write, write_json
from mvplatform.records.stored import RUN_MARKER

_MAX_DIFFERENCES = 8


def recipe_inputs(recipe: str | Document, values: dict[str, Any]) -> list[Path]:
    """The recipe's own files, and the files and folders that its values name."""
    document = recipe if isinstance(recipe, Document) else Document.read(recipe)
    names = [layer.origin for layer in document.layers]
    map_paths(values, names.append)
    return [path for name in names for path in paths_named(str(Path(name).expanduser()))]


def write_recipe(folder: Path, values: dict[str, Any]) -> None:
    write(folder / "recipe.yaml", recipe_text(folder, values))


def recipe_text(folder: Path, values: dict[str, Any]) -> bytes:
    """Files in the working folder are named relative to the recipe, so both can move together."""

    def relative(name: str) -> str:
        path = Path(name).expanduser().resolve()
        if not identity.files_named(str(path)):
            return name
        together = path.is_relative_to(Path.cwd()) and folder.resolve().is_relative_to(Path.cwd())
        return os.path.relpath(path, folder.resolve()) if together else str(path)

    return yaml_text.dump(map_paths(values, relative)).encode()


class RunFolder:
    """The folder of one recipe or cell. It is refused if it belongs to another identity."""

    def __init__(
        self, path: Path, parts: dict[str, Any], given: dict[str, Any], keep_results: bool = False
    ) -> None:
        """`keep_results` accepts seeds that other code fitted from the `given` recipe."""
        self.path = path
        self.key: str = uuid.uuid4().hex
        """Finds its runs in MLflow, wherever the folder is moved."""
        marker = stored_identity(path)
        changes = identity.differences(marker["identity"], parts) if marker else []
        # Where nothing finished, a corrected recipe may take the folder over.
        self.is_new = not marker or bool(changes and not self.finished_seeds())
        if marker and not self.is_new:
            self.key = marker["key"]
            if changes:
                in_code = identity.differs_only_in_code(marker["identity"], parts, given)
                if not (in_code and keep_results):
                    keep = (
                        "Only the code differs: --keep-results accepts that. Otherwise give"
                        if in_code
                        else "Give"
                    )
                    raise UserError(
                        f"{path} holds another run: {'; '.join(changes[:_MAX_DIFFERENCES])}. "
                        f"{keep} another --out, or remove that folder."
                    )
                for seed in self.finished_seeds():
                    self.revise(
                        {"kept_from": identity.digest(marker["identity"])} | self.record(seed)
                    )
        if self.is_new or changes:
            write_json(path / RUN_MARKER, {"key": self.key, "identity": parts})

    def seed(self, seed: int) -> Path:
        return self.path / f"seed-{seed}"

    def finished_seeds(self) -> list[int]:
        names = (
            path.parent.name.removeprefix("seed-") for path in self.path.glob("seed-*/result.json")
        )
        return sorted(int(name) for name in names if name.isdigit())

    def record(self, seed: int) -> dict[str, Any]:
        return _read(self.seed(seed) / "result.json")

    def revise(self, record: dict[str, Any]) -> None:
        """Replace a finished seed's record, which outdates the summary."""
        (self.path / "result.json").unlink(missing_ok=True)
        write_json(self.seed(record["seed"]) / "result.json", record)

    def store(self, seed: int, files: dict[str, bytes]) -> None:
        """Write a finished seed, in place of any remains of it."""
        shutil.rmtree(self.seed(seed), ignore_errors=True)
        write(self.seed(seed), files)

    def summary(self, fresh: dict[str, Any]) -> dict[str, Any]:
        """`result.json`, which becomes the fresh one unless it covers the same seeds already."""
        with suppress(FileNotFoundError, UserError):
            if (stored := _read(self.path / "result.json"))["seeds"] == fresh["seeds"]:
                if stored.get("latex", {}) == fresh["latex"]:
                    return stored
                fresh = stored | {"latex": fresh["latex"]}
        write_json(self.path / "result.json", fresh)
        return fresh


def stored_identity(folder: Path) -> dict[str, Any] | None:
    """The `key` and the `identity` of the run in this folder, if there is one."""
    if not (path := folder / RUN_MARKER).exists():
        return None
    marker = _read(path)
    if not isinstance(marker, dict) or not {"key", "identity"} <= marker.keys():
        raise UserError(f"{path} was not written by `mvp run`. Give --out a new folder.")
    return marker


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{path} is damaged ({error}). Remove its folder to run it again."
        ) from None


def adopt_folders(runs: Iterable[tuple[Path, dict[str, Any], dict[str, Any]]]) -> None:
    """Give each (path, identity, given recipe) the newest folder beside it that differs in code.

    A folder's name ends in its identity, so the earlier one has another name and is renamed.
    """
    runs = list(runs)
    current, parent = {path for path, _, _ in runs}, runs[0][0].parent
    markers = sorted(parent.glob(f"*/{RUN_MARKER}"), key=lambda path: -path.stat().st_mtime_ns)
    spare = {x.parent: stored_identity(x.parent) for x in markers if x.parent not in current}
    for path, parts, given in (run for run in runs if not run[0].exists()):
        for other, marker in spare.items():
            is_namesake = other.name.rpartition("-")[0] == path.name.rpartition("-")[0]
            if (
                is_namesake
                and marker
                and identity.differs_only_in_code(marker["identity"], parts, given)
            ):
                with locked(other, RUN_MARKER):
                    other.rename(path)
                del spare[other]
                break
