"""A fitted model with all that it needs to score raw new rows, and its saved form."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import xxhash

from mvplatform.components.model import Model
from mvplatform.data.arrays import from_arrays
from mvplatform.data.dataset import Dataset
from mvplatform.data.matching import Schema, match
from mvplatform.data.selection import select_views
from mvplatform.errors import UserError
from mvplatform.experiment import tables
from mvplatform.experiment.sources import open_source
from mvplatform.registry import installed, resolve
from mvplatform.training import storage
from mvplatform.training.devices import pick_device
from mvplatform.training.pipeline import Pipeline

if TYPE_CHECKING:
    from mvplatform.experiment.plan import Plan

FORMAT = 1


@dataclass(frozen=True)
class TrainedModel:
    """What `mvplatform.load` returns."""

    pipeline: Pipeline
    schema: Schema
    """The views and columns of its data."""
    selected: list[int]
    """Those of the views that it uses."""
    names: tuple[str, ...]
    """The labels, classes or clusters that its scores are of."""
    reader: dict[str, Any]
    """The settings with which its data file was read."""
    corrupted: list[str]
    """The corruptors that its training data went through."""

    @classmethod
    def of(cls, plan: Plan, pipeline: Pipeline, corrupted: list[str]) -> TrainedModel:
        labels, views = plan.data.labels, plan.recipe.views
        names = labels.names if labels and plan.task.supervised else map(str, range(plan.outputs))
        given = views.settings.model_dump(mode="json", exclude_defaults=True, exclude={"path"})
        reader = given if views.use == "file" else {}
        inputs = plan.inputs
        return cls(pipeline, inputs.schema, inputs.selected, tuple(names), reader, corrupted)

    @property
    def task(self) -> str:
        return self.pipeline.model.shape.task

    def predict(self, data: Any) -> np.ndarray:
        """(rows, names) scores for a path, a `Dataset`, or a list or dict of arrays or frames."""
        return self.pipeline.predict(self.read(data))

    def read(self, data: Any, overrides: Sequence[str] = ()) -> Dataset:
        """New rows, with their views and columns matched to the model's."""
        if isinstance(data, str | os.PathLike):
            rows = open_source(data, overrides, self.reader).load_like(self.schema)
        else:
            rows = data if isinstance(data, Dataset) else from_arrays(data)
        try:
            return select_views(match(rows, self.schema), self.selected)
        except UserError as error:
            raise (
                UserError(f"{data}: {error}") if isinstance(data, str | os.PathLike) else error
            ) from None

    def table(self, ids: np.ndarray, scores: np.ndarray) -> bytes:
        """The scores as `predictions.csv`."""
        if self.task == "clustering":
            rows = zip(ids.tolist(), scores.argmax(1).tolist(), strict=True)
            return tables.rows_csv(["id", "cluster"], rows)
        return tables.scores_csv(ids, self.names, scores)

    def files(self) -> dict[str, bytes]:
        state, tensors = storage.pack(self.pipeline.state())
        about = {
            "format": FORMAT,
            "model": self.pipeline.spec.dump(),
            "names": self.names,
            "schema": self.schema.to_json(),
            "selected": self.selected,
            "reader": self.reader,
            "corrupted": self.corrupted,
            "state": state,
        }
        about["checksum"] = _checksum(about, tensors)
        return {"model.json": json.dumps(about).encode(), "tensors.safetensors": tensors}


def load(
    folder: str | os.PathLike[str], device: str = "auto", plugins: Iterable[object] = ()
) -> TrainedModel:
    """Open a saved model: its own folder, a seed's, or a run's (the refit, else its first seed)."""
    folder, place = _model_folder(Path(folder)), pick_device(device)
    try:
        about = json.loads((folder / "model.json").read_bytes())
        if about["format"] > FORMAT:
            raise UserError(f"its format {about['format']} needs a newer mvplatform")
        tensors = (folder / "tensors.safetensors").read_bytes()
        if about.pop("checksum") != _checksum(about, tensors):
            raise UserError("its files are damaged, or belong to different models")
        spec = resolve(Model, about["model"], installed().extended(plugins))
        state = storage.unpack(about["state"], safetensors.torch.load(tensors))
        pipeline, schema = Pipeline.restore(spec, state, place), Schema.from_json(about["schema"])
        selected, names = about["selected"], tuple(about["names"])
        return TrainedModel(pipeline, schema, selected, names, about["reader"], about["corrupted"])
    except Exception as error:
        cause = error if isinstance(error, UserError) else f"it is damaged ({error!r})"
        raise UserError(f"Cannot open the model in {folder}: {cause}") from error


def _checksum(about: dict[str, Any], tensors: bytes) -> str:
    digest = xxhash.xxh3_64(tensors)
    digest.update(json.dumps(about).encode())
    return digest.hexdigest()


def _model_folder(folder: Path) -> Path:
    seeds = sorted(folder.glob("seed-*/model"), key=lambda path: (len(str(path)), path))
    for candidate in (folder, folder / "model", *seeds):
        if (candidate / "model.json").is_file():
            return candidate
    raise UserError(f"{folder} holds no saved model: there is no model.json in it or its seeds.")
