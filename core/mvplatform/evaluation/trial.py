"""One seed of one recipe: its fits, scores and files. Whoever runs a cell calls this."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mvplatform.components.task import Columns
from mvplatform.data import clock
from mvplatform.data.dataset import Dataset
from mvplatform.errors import RunError
from mvplatform.evaluation.plan import Plan
from mvplatform.evaluation.protocol import Fold, Rows, fingerprint
from mvplatform.evaluation.scoring import Scored, baseline_of, measured, pooled
from mvplatform.records import csv_text
from mvplatform.records.identity import metric_identities
from mvplatform.records.trained import TrainedModel
from mvplatform.registry import is_first_party
from mvplatform.training.devices import warm_up
from mvplatform.training.pipeline import Pipeline

Log = Callable[[int, Mapping[str, float]], None]
MAX_PICTURED_ROWS = 2000
_RELOADED_ROWS = 8


@dataclass
class Trial:
    """A finished seed."""

    record: dict[str, Any]
    """What `seed-N/result.json` holds."""
    ids: np.ndarray
    scores: np.ndarray
    """Of the test rows. In clustering and in a cross-validation, those are all rows."""
    model: TrainedModel
    curves: list[tuple[int, str, float]]
    tables: dict[str, Columns]
    """The task's own tables, such as `per_label`."""
    diagnostics: dict[str, np.ndarray]
    validation: Scored | None = None

    @property
    def per_label(self) -> Columns:
        return {k: v for k, v in self.tables.get("per_label", {}).items() if k != "label"}

    @clock.stopped_for_imports()
    def files(self) -> dict[str, bytes]:
        """The seed's folder, by relative path."""
        started = clock.now()
        files = {f"model/{name}": content for name, content in self.model.files().items()}
        files["predictions.csv"] = self.model.table(self.ids, self.scores)
        if self.validation:
            files["validation.csv"] = self.model.table(self.validation.ids, self.validation.scores)
        files["curves.csv"] = csv_text.rows_csv(["step", "name", "value"], self.curves)
        for name, table in self.tables.items():
            files[f"{name}.csv"] = csv_text.rows_csv([*table], zip(*table.values(), strict=True))
        if self.diagnostics:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **self.diagnostics)
            files["diagnostics.npz"] = buffer.getvalue()
        for key, seconds in _since(started).items():
            self.record["seconds"][key] += seconds
        return files | {"result.json": json.dumps(self.record, indent=1).encode()}


@clock.stopped_for_imports()
def run_trial(
    plan: Plan, seed: int, device: torch.device, log: Log | None = None, test: bool = True
) -> Trial:
    """Fit, predict and score. Without `test`, the validation rows stand in for the test rows."""
    curves: list[tuple[int, str, float]] = []

    def record_point(step: int, values: Mapping[str, float]) -> None:
        curves.extend((step, name, float(value)) for name, value in values.items())
        if log:
            log(step, values)

    warm_up(device)
    metric_identities(plan)  # The first call parses their code, which is no part of the time.
    started, fit_seconds, protocol = clock.now(), 0.0, plan.protocol(seed)
    folds: list[Fold] = []
    sizes, chosen, validations, tests, baselines = [], [], [], [], []
    for rows in protocol:
        # The curves are those of the first fold.
        before, logging = clock.now(), {} if folds else {"log": record_point}
        pipeline = fit_rows(plan, rows, seed, device, **logging)
        fit_seconds += _since(before)["total"]
        validations.append(_scored(pipeline, rows, rows.validation, plan.task.supervised))
        tests.append(
            _scored(pipeline, rows, rows.test, plan.task.supervised) if test else validations[-1]
        )
        baselines.append(baseline_of(plan.task, rows, tests[-1]))
        folds.append(rows.fold)
        sizes.append((len(rows.train), len(rows.validation or ()), len(rows.test)))
        chosen.append(pipeline.model.chosen)
    fitted = rows.train
    if len(folds) > 1 and test:
        pipeline = plan.fit(fitted := protocol.all_rows(), seed, device, chosen=chosen[0])
    scored, validation, baseline = (pooled(x, plan.data) for x in (tests, validations, baselines))
    assert scored
    model = TrainedModel.of(plan, pipeline, list(protocol.rates), fitted)
    record = {
        "seed": seed,
        **measured(plan, scored, validation, baseline),
        "rows": {"train": sizes[0][0], "validation": sizes[0][1], "test": sum(x[2] for x in sizes)},
        "folds": len(folds),
        "masks": fingerprint(folds),
        "rates": protocol.rates,
        "chosen": chosen[0],
        "notes": pipeline.notes(),
        "warnings": _reload_warnings(model, rows.test),
        "parameters": sum(parameter.numel() for parameter in pipeline.model.parameters()),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "precision": _precision(pipeline),
        "threads": torch.get_num_threads(),
        **plan.task.findings(scored.scores),
    }
    outcome = scored.labels and plan.task.outcome(scored.scores, scored.labels)
    diagnostics = {
        name: array.detach().cpu().numpy()
        for part in pipeline.model.parts()
        for name, array in part.diagnostics().items()
    }
    diagnostics |= {} if plan.task.supervised else _picture(pipeline, rows.test, scored.scores)
    tables = plan.task.tables(outcome) if outcome else {}
    record["seconds"] = {"fit": fit_seconds, **_since(started)}
    return Trial(record, scored.ids, scored.scores, model, curves, tables, diagnostics, validation)


def _since(started: np.ndarray) -> dict[str, float]:
    return dict(zip(("total", "cpu"), (clock.now() - started).tolist(), strict=True))


def fit_rows(plan: Plan, rows: Rows, seed: int, device: torch.device, **context: Any) -> Pipeline:
    """One of a seed's fits, as a run makes it."""
    if plan.recipe.transductive and plan.task.supervised:
        held_out = rows.validation.join(rows.test) if rows.validation else rows.test
        context["unlabelled"] = held_out.without_labels()
    pipeline = plan.fit(rows.train, seed, device, validation=rows.validation, **context)
    if plan.task.supervised and not plan.recipe.transductive:
        pipeline.fitted_scores = None
    if pipeline.fitted_scores is not None and not np.isfinite(pipeline.fitted_scores).all():
        raise RunError(f"The model {pipeline.spec.use!r} gave scores that are not finite.")
    return pipeline


def _scored(
    pipeline: Pipeline, rows: Rows, part: Dataset | None, supervised: bool
) -> Scored | None:
    """The scores of the validation or test rows: those of the fit, where it saw these rows."""
    fitted, is_test = pipeline.fitted_scores, part is rows.test
    if not part or not (is_test or fitted is not None or pipeline.model.scores_new_rows):
        return None
    if fitted is None:
        return Scored(part.ids, pipeline.predict(part), part.labels)
    start = supervised * (len(rows.train) + is_test * len(rows.validation or ()))
    return Scored(part.ids, fitted[start : start + len(part)], part.labels)


def _precision(pipeline: Pipeline) -> str:
    used = {getattr(part, "product_precision", "float32") for part in pipeline.model.parts()}
    return min(used)  # bfloat16, if any member of an ensemble used it.


def _reload_warnings(model: TrainedModel, rows: Dataset) -> list[str]:
    """Try the saved form now, not at the first `mvp predict`. This project's tests try its own."""
    pipeline = model.pipeline
    if not pipeline.model.scores_new_rows or all(
        is_first_party(x.plugin) for x in pipeline.spec.walk()
    ):
        return []
    rows = rows.take(np.arange(len(rows))[:_RELOADED_ROWS])
    try:
        if np.allclose(model.reloaded().predict(rows), pipeline.predict(rows), 1e-3, 1e-3):
            return []
        cause = "it gives other scores after loading"
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
    return [
        f"The saved model cannot be reloaded to score new rows ({cause}). Whatever its `fit` "
        "learns must be a parameter, be held with `self.keep(name=tensor)`, or be in `state()`."
    ]


def _picture(pipeline: Pipeline, data: Dataset, scores: np.ndarray) -> dict[str, np.ndarray]:
    """The embedding of evenly spaced rows, with their clusters and classes."""
    shown = np.linspace(0, len(scores) - 1, min(len(scores), MAX_PICTURED_ROWS)).astype(int)
    sample = data.take(shown)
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
