"""One seed of one recipe, from its rows to its files. Whoever runs a cell calls this."""

from __future__ import annotations

import io
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mvplatform.components.metric import Outcome
from mvplatform.errors import RunError
from mvplatform.experiment import tables
from mvplatform.experiment.plan import Plan
from mvplatform.experiment.protocol import Rows
from mvplatform.experiment.trained import TrainedModel
from mvplatform.tasks.reports import cluster_report, label_report
from mvplatform.training.pipeline import Pipeline

Log = Callable[[int, Mapping[str, float]], None]
MAX_PICTURED_ROWS = 2000


@dataclass
class Trial:
    """A finished seed."""

    record: dict[str, Any]
    """What `seed-N/result.json` holds."""
    ids: np.ndarray
    scores: np.ndarray
    """Of the test rows, or of all rows in clustering."""
    model: TrainedModel
    curves: list[tuple[int, str, float]]
    per_label: dict[str, np.ndarray]
    diagnostics: dict[str, np.ndarray]

    def files(self) -> dict[str, bytes]:
        """The seed's folder, by relative path."""
        started = time.perf_counter()
        files = {f"model/{name}": content for name, content in self.model.files().items()}
        files["predictions.csv"] = self.model.table(self.ids, self.scores)
        files["curves.csv"] = tables.rows_csv(["step", "name", "value"], self.curves)
        if self.per_label:
            rows = zip(self.model.names, *self.per_label.values(), strict=True)
            files["per_label.csv"] = tables.rows_csv(["label", *self.per_label], rows)
        if self.diagnostics:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **self.diagnostics)
            files["diagnostics.npz"] = buffer.getvalue()
        self.record["seconds"]["total"] += time.perf_counter() - started
        return files | {"result.json": json.dumps(self.record, indent=1).encode()}


def run_trial(
    plan: Plan, seed: int, device: torch.device, log: Log | None = None, test: bool = True
) -> Trial:
    """Fit, predict and score. Without `test`, the validation rows stand in for the test rows."""
    curves: list[tuple[int, str, float]] = []

    def record_point(step: int, values: Mapping[str, float]) -> None:
        curves.extend((step, name, float(value)) for name, value in values.items())
        if log:
            log(step, values)

    started = time.perf_counter()
    rows = plan.rows(seed)
    unlabelled = None
    if plan.recipe.transductive and plan.task.supervised:
        unlabelled = rows.validation.join(rows.test) if rows.validation else rows.test
        unlabelled = unlabelled.without_labels()
    pipeline = plan.fit(
        rows.train,
        seed,
        device,
        validation=rows.validation,
        unlabelled=unlabelled,
        log=record_point,
    )
    fitted_at = time.perf_counter()
    validation_scores, scores = _scores(plan, pipeline, rows, test)
    scored = rows.test if test else rows.validation
    assert scored
    validation_labels = rows.validation.labels if rows.validation else None
    record = {
        "seed": seed,
        "metrics": plan.measure(scores, scored.labels),
        "validation": plan.measure(validation_scores, validation_labels),
        "rows": {
            "train": len(rows.train),
            "validation": len(rows.validation or ()),
            "test": len(rows.test),
        },
        "masks": rows.fingerprint,
        "rates": rows.rates,
        "chosen": pipeline.model.chosen,
        "notes": pipeline.notes(),
        "parameters": sum(parameter.numel() for parameter in pipeline.model.parameters()),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
    }
    per_label = {}
    diagnostics = {
        name: array.detach().cpu().numpy()
        for part in pipeline.model.parts()
        for name, array in part.diagnostics().items()
    }
    if plan.task.supervised:
        assert rows.train.labels and scored.labels
        floor = np.broadcast_to(rows.train.labels.frequencies, scores.shape)
        record["prior"] = plan.measure(floor, scored.labels)
        per_label = label_report(Outcome(scores, scored.labels, plan.task.name))
    else:
        record["clusters"] = cluster_report(scores)
        diagnostics |= _picture(pipeline, rows, scores)
    record["seconds"] = {"fit": fitted_at - started, "total": time.perf_counter() - started}
    model = TrainedModel.of(plan, pipeline, corrupted=list(rows.rates))
    return Trial(record, scored.ids, scores, model, curves, per_label, diagnostics)


def _scores(
    plan: Plan, pipeline: Pipeline, rows: Rows, test: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Of the validation rows, and of the rows to report: the fitted ones where there are some."""
    fitted = pipeline.fitted_scores
    if fitted is not None and not np.isfinite(fitted).all():
        raise RunError(f"The model {pipeline.spec.use!r} gave scores that are not finite.")
    if not plan.task.supervised:
        return np.empty(0), pipeline.predict(rows.test) if fitted is None else fitted
    if plan.recipe.transductive and fitted is not None:
        validation, scores = np.split(fitted[len(rows.train) :], [len(rows.validation or ())])
        return validation, scores if test else validation
    can_score = rows.validation and pipeline.model.scores_new_rows
    validation = pipeline.predict(rows.validation) if rows.validation and can_score else np.empty(0)
    return validation, pipeline.predict(rows.test) if test else validation


def _picture(pipeline: Pipeline, rows: Rows, scores: np.ndarray) -> dict[str, np.ndarray]:
    """The embedding of evenly spaced rows, with their clusters and classes."""
    shown = np.linspace(0, len(scores) - 1, min(len(scores), MAX_PICTURED_ROWS)).astype(int)
    sample = rows.test.take(shown)
    embedding = pipeline.embed(sample)
    if embedding is None:
        return {}
    picture = {"embedding": embedding, "embedding_clusters": scores[shown].argmax(1)}
    if sample.labels and sample.labels.kind == "classes":
        picture["embedding_classes"] = sample.labels.classes
    return picture


def refit(plan: Plan, record: Mapping[str, Any], device: torch.device) -> TrainedModel:
    """Fit what a finished seed chose on all rows, with no corruptor."""
    pipeline = plan.fit(plan.data, record["seed"], device, chosen=record["chosen"])
    return TrainedModel.of(plan, pipeline, corrupted=[])
