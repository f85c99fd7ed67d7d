"""A fitted model with all that it needs to score raw new rows, and its saved form."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import xxhash

from mvplatform.components.base import resolve
from mvplatform.components.metric import Metric
from mvplatform.components.model import Model
from mvplatform.components.task import Task, check_served
from mvplatform.data.arrays import from_arrays
from mvplatform.data.copies import with_copies_grouped
from mvplatform.data.dataset import Dataset, Labels
from mvplatform.data.label_matching import match_labels
from mvplatform.data.labels import as_kind
from mvplatform.data.messages import about as naming
from mvplatform.data.messages import log
from mvplatform.data.profile import Profile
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
    """A saved model that scores new rows. `mvplatform.load` returns one."""

    pipeline: Pipeline
    schema: Schema
    """The views and columns of the data that it was trained on."""
    selected: list[int]
    """The views of that data that the model uses."""
    names: tuple[str, ...]
    """The labels, classes, clusters or targets that its scores are of."""
    source: dict[str, Any]
    """How its data was read: the source's `use`, its `settings` and its path's `suffix`."""
    corrupted: list[str]
    """The corruptors that its training data went through."""
    plugins: dict[str, str]
    """For each `kind/name` of an installed plugin that it uses, that plugin."""
    profiles: Sequence[Profile] = ()
    """A summary of the training rows of each view that it uses. Format 1 has none."""

    @classmethod
    def of(
        cls, plan: Plan, pipeline: Pipeline, corrupted: list[str], fitted: Dataset | None = None
    ) -> TrainedModel:
        """Wrap a fitted pipeline. `fitted` are its training rows, if not all of the plan's."""
        views, inputs = plan.recipe.views, plan.inputs
        path = getattr(views.settings, "path", None)
        suffix = Path(path).suffix if path else None
        source = {"use": views.use, "settings": views.build().remembered(), "suffix": suffix}
        plugins = {
            key: name for key, name in plan.plugins().items() if name in installed().versions
        }
        profiles = [Profile.of(view) for view in (fitted or plan.data).views]
        return cls(
            pipeline,
            inputs.schema,
            inputs.selected,
            plan.names or tuple(map(str, range(pipeline.model.shape.outputs))),
            source,
            corrupted,
            plugins,
            profiles,
        )

    @property
    def task(self) -> str:
        return self.pipeline.model.shape.task

    @property
    def rules(self) -> Task:
        """The model's `Task`, which knows how its scores are measured and written."""
        return self.pipeline.model.shape.rules

    def predict(self, data: Any) -> np.ndarray:
        """Return (rows, names) scores for a path, a `Dataset`, or a list or dict of views."""
        return self.pipeline.predict(self.read(data))

    def embed(self, data: Any) -> np.ndarray:
        """Return the model's (rows, h) representation, fused from the views that each row has."""
        return self.embed_rows(self.read(data))

    def embed_rows(self, rows: Dataset) -> np.ndarray:
        """Return the representation of rows that `read` gave."""
        if (embedding := self.pipeline.embed(rows)) is None:
            raise UserError(
                f"The model {self.pipeline.spec.use!r} has no representation of a row. The auto "
                "recipes and `network` have one."
            )
        return np.asarray(embedding).reshape(len(rows), -1)

    def score(self, data: Any, labels: Any = None, metrics: Sequence[str] = ()) -> dict[str, float]:
        """Measure the task's metrics, and any further ones, on a labelled path or `Dataset`.

        With a list or dict of arrays or frames, give the `labels` beside it.
        """
        if labels is not None:
            data = from_arrays(data, labels, numbers=self.schema.label_kind == "numbers")
        rows, scores = self.predict_labelled(data)
        return self.rules.measure(self.metrics(metrics), scores, rows.labels)

    def metrics(self, more: Sequence[str] = ()) -> dict[str, Metric]:
        """Return the task's metrics and these further ones, by name."""
        registry = self.pipeline.spec.registry.scoped(home=None, task=None)
        own = resolve(Task, self.task, registry).registry
        specs = {name: resolve(Metric, name, own) for name in self.rules.metrics}
        specs |= {name: resolve(Metric, name, registry) for name in more}
        for spec in specs.values():
            check_served(spec, self.rules)
        return {name: spec.build() for name, spec in specs.items()}

    def predict_labelled(
        self, data: Any, overrides: Sequence[str] = ()
    ) -> tuple[Dataset, np.ndarray]:
        """Return the labelled rows and their scores, with a column for each of their labels."""
        rows = self.read(data, overrides, with_labels=True)
        with _naming(data):
            labels = self._truth(rows.labels)
        if unlabelled := int((~labels.labelled).sum()):
            log.warning(f"{unlabelled:,} rows have no label, and are not scored.")
        rows = replace(rows, labels=labels)
        rows = rows.take(np.flatnonzero(labels.labelled)) if unlabelled else rows
        scores = self.pipeline.predict(rows)
        if self.rules.supervised:
            counts = (x.count_seen(v) for x, v in zip(self.profiles, rows.views, strict=False))
            if seen := max(counts, default=0):
                log.warning(
                    f"The model was trained on at least {seen:,} of these {len(rows):,} rows, so "
                    "the scores are better than they would be on new rows."
                )
        if self.rules.target_kind == "classes":
            scores = np.pad(scores, ((0, 0), (0, len(labels.names) - len(self.names))))
        return with_copies_grouped(rows), scores

    def _truth(self, labels: Labels | None) -> Labels:
        task, schema = self.rules, self.schema
        if labels and task.supervised:
            labels = match_labels(as_kind(labels, schema.label_kind), schema.label_names)
        # Labels that the model predicts as they are skip the checks that only training needs.
        if labels and (labels.kind, schema.label_names) != (task.target_kind, self.names):
            labels = task.targets(labels)
        if not labels or not labels.labelled.any():
            raise UserError(
                "It has no labels to score against. Say where they are with --set views.labels=NAME"
                " or --set views.label_columns=NAME, or use `mvp predict`, which needs none."
            )
        return labels

    def read(self, data: Any, overrides: Sequence[str] = (), with_labels: bool = False) -> Dataset:
        """Read new rows, and match their views and columns to the model's."""
        if isinstance(data, str | os.PathLike):
            source = open_source(data, overrides, self.source, self.pipeline.spec.registry)
            rows = source.load_like(self.schema.model_copy(update={"with_labels": with_labels}))
        else:
            rows = data if isinstance(data, Dataset) else from_arrays(data)
        medians = dict(zip_longest(self.selected, (x.medians for x in self.profiles)))
        with _naming(data):
            rows = select_views(match(rows, self.schema, medians), self.selected)
        self.pipeline.features.warn_of_unseen(rows)
        for view, profile in zip(rows.views, self.profiles, strict=False):
            profile.warn_of_far_cells(view)
        return rows

    def table(self, ids: np.ndarray, scores: np.ndarray) -> bytes:
        """Format scores as the file `predictions.csv`."""
        return csv_text.scores_csv(ids, self.rules.columns(self.names, scores))

    def files(self) -> dict[str, bytes]:
        state, tensors = storage.pack(
            self.pipeline.state() | {"profiles": list(map(vars, self.profiles))}
        )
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
        """Return the pipeline as it would be after saving and loading."""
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
        fields["profiles"] = [Profile(**saved) for saved in state.get("profiles", ())]
        return TrainedModel(
            Pipeline.restore(spec, state, place), Schema.from_json(about["schema"]), **fields
        )
    except Exception as error:
        if is_out_of_memory(error):
            raise RunError(f"{failure}: out of memory on {place}.") from error
        told = isinstance(error, UserError | OSError)
        raise UserError(f"{failure}: {error if told else f'{cause} ({error!r})'}") from error


def _naming(data: Any) -> AbstractContextManager[None]:
    return naming(data) if isinstance(data, str | os.PathLike) else nullcontext()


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
