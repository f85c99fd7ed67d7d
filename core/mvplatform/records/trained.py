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

from mvplatform.components.base import resolve
from mvplatform.components.model import Model
from mvplatform.data.arrays import from_arrays
from mvplatform.data.dataset import Dataset
from mvplatform.data.schema import Schema, match
from mvplatform.data.selection import select_views
from mvplatform.errors import RunError, UserError
from mvplatform.recipe.sources import open_source
from mvplatform.records import csv_text, storage
from mvplatform.records.migrations import migrated
from mvplatform.registry import installed
from mvplatform.training.devices import is_out_of_memory, pick_device
from mvplatform.training.pipeline import Pipeline

if TYPE_CHECKING:
    from mvplatform.evaluation.plan import Plan

FORMAT = 2
_PLAIN_FIELDS = ("names", "selected", "source", "corrupted", "plugins")


@dataclass(frozen=True)
class TrainedModel:
    """What `mvplatform.load` returns."""

    pipeline: Pipeline
    schema: Schema
    """The views and columns of its data."""
    selected: list[int]
    """Those of the views that it uses."""
    names: tuple[str, ...]
    """The labels, classes, clusters or targets that its scores are of."""
    source: dict[str, Any]
    """How its data was read: the source's `use`, its `settings` and its path's `suffix`."""
    corrupted: list[str]
    """The corruptors that its training data went through."""
    plugins: dict[str, str]
    """For each `kind/name` of an installed plugin that it uses, that plugin."""

    @classmethod
    def of(cls, plan: Plan, pipeline: Pipeline, corrupted: list[str]) -> TrainedModel:
        views, inputs = plan.recipe.views, plan.inputs
        path = getattr(views.settings, "path", None)
        suffix = Path(path).suffix if path else None
        source = {"use": views.use, "settings": views.build().remembered(), "suffix": suffix}
        plugins = {
            key: name for key, name in plan.plugins().items() if name in installed().versions
        }
        return cls(pipeline, inputs.schema, inputs.selected, plan.names, source, corrupted, plugins)

    @property
    def task(self) -> str:
        return self.pipeline.model.shape.task

    def predict(self, data: Any) -> np.ndarray:
        """(rows, names) scores for a path, a `Dataset`, or a list or dict of arrays or frames."""
        return self.pipeline.predict(self.read(data))

    def read(self, data: Any, overrides: Sequence[str] = ()) -> Dataset:
        """New rows, with their views and columns matched to the model's."""
        if isinstance(data, str | os.PathLike):
            rows = open_source(data, overrides, self.source, self.pipeline.spec.registry).load_like(
                self.schema
            )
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
        return csv_text.scores_csv(ids, self.pipeline.model.shape.rules.columns(self.names, scores))

    def files(self) -> dict[str, bytes]:
        state, tensors = storage.pack(self.pipeline.state())
        about = {
            "format": FORMAT,
            "model": self.pipeline.spec.dump(),
            "schema": self.schema.to_json(),
            **{key: getattr(self, key) for key in _PLAIN_FIELDS},
            "state": state,
        }
        about["checksum"] = _checksum(about, tensors)
        return {"model.json": json.dumps(about).encode(), "tensors.safetensors": tensors}

    def reloaded(self) -> Pipeline:
        """Its pipeline as it would be after saving and loading."""
        tree, tensors = storage.pack(self.pipeline.state())
        state = storage.unpack(json.loads(json.dumps(tree)), safetensors.torch.load(tensors))
        return Pipeline.restore(self.pipeline.spec, state, self.pipeline.model.device)


def load(
    folder: str | os.PathLike[str], device: str = "auto", plugins: Iterable[object] = ()
) -> TrainedModel:
    """Open a saved model: its own folder, a seed's, or a run's (the refit, else its first seed)."""
    folder, place = _model_folder(Path(folder)), pick_device(device)
    failure, cause = f"Cannot open the model in {folder}", "it is damaged"
    try:
        about = json.loads((folder / "model.json").read_bytes())
        if about["format"] > FORMAT:
            raise UserError(f"its format {about['format']} needs a newer mvplatform")
        tensors = (folder / "tensors.safetensors").read_bytes()
        if about.pop("checksum") != _checksum(about, tensors):
            raise UserError("its files are damaged, or belong to different models")
        cause = "its files are whole, but the installed code does not fit them"
        about = migrated(about, registry := installed().extended(plugins))
        spec = resolve(Model, about["model"], registry.scoped(recorded=about["plugins"]))
        state = storage.unpack(about["state"], safetensors.torch.load(tensors))
        fields: Any = {key: about[key] for key in _PLAIN_FIELDS} | {"names": tuple(about["names"])}
        return TrainedModel(
            Pipeline.restore(spec, state, place), Schema.from_json(about["schema"]), **fields
        )
    except Exception as error:
        if is_out_of_memory(error):
            raise RunError(f"{failure}: out of memory on {place}.") from error
        told = isinstance(error, UserError | OSError)
        raise UserError(f"{failure}: {error if told else f'{cause} ({error!r})'}") from error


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
