"""Finding the runs in a folder, and reading what each of them holds."""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvplatform.errors import UserError
from mvplatform.records.results import RunRecord, reading

RUN_MARKER = "run.json"
STUDY_MARKER = "study.json"


@dataclass(frozen=True)
class StoredRun:
    """A run in a result folder or in MLflow."""

    name: str
    record: RunRecord | None
    """The run's summary, or None while the run is unfinished."""
    folder: Path | None = None
    """The result folder, or None for a run that was read from MLflow."""

    @classmethod
    def at(cls, folder: Path, **place: Any) -> StoredRun:
        """Read the run in this folder. A study passes the `name` and `cell` that it has there."""
        if not (path := folder / "result.json").exists():
            return cls(place.get("name", str(folder)), None, folder)
        with reading(path):
            record = RunRecord.model_validate(json.loads(path.read_bytes()) | place)
        return cls(record.name, record, folder)

    def curves(self, seed: int) -> dict[str, np.ndarray]:
        """For each loss and for the validation score, its (2, points) steps and values."""
        points = defaultdict(list)
        if path := self._file(seed, "curves.csv"):
            with reading(path), path.open(encoding="utf-8", newline="") as file:
                for row in csv.DictReader(file):
                    points[row["name"]].append((int(row["step"]), float(row["value"] or "nan")))
        return {name: np.array(line).T for name, line in points.items()}

    def diagnostics(self, seed: int) -> dict[str, np.ndarray]:
        """The named arrays that the model's parts gave."""
        if not (path := self._file(seed, "diagnostics.npz")):
            return {}
        with reading(path), np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    def outputs(self, seed: int) -> list[str]:
        """The columns of `predictions.csv` after `id`."""
        if not (path := self._file(seed, "predictions.csv")):
            return []
        with reading(path), path.open(encoding="utf-8", newline="") as file:
            return next(csv.reader(file), [])[1:]

    def _file(self, seed: int, name: str) -> Path | None:
        path = self.folder and self.folder / f"seed-{seed}" / name
        return path if path and path.exists() else None


def stored_runs(path: Path) -> Iterator[StoredRun]:
    """Read a run's folder, a study's current cells, or all such folders below this one."""
    if not path.exists():
        raise UserError(f"{path} does not exist. For an MLflow experiment, say --experiment.")
    if not (folders := list(_result_folders(path.parent if path.name == "result.json" else path))):
        raise UserError(f"{path} holds no results of `mvp run`.")
    for folder in folders:
        if not (marker := folder / STUDY_MARKER).exists():
            yield StoredRun.at(folder)
            continue
        with reading(marker):
            cells = [
                (folder / x["folder"], x["name"], x["cell"])
                for x in json.loads(marker.read_bytes())["cells"]
            ]
        yield from (StoredRun.at(inner, name=name, cell=cell) for inner, name, cell in cells)


def _result_folders(path: Path) -> Iterator[Path]:
    if (path / STUDY_MARKER).exists() or (path / RUN_MARKER).exists():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and not child.is_symlink():
                yield from _result_folders(child)
