"""A seed's metrics, from the scores of its fits or from the files that hold them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mvplatform.components.metric import Metric
from mvplatform.components.task import Task
from mvplatform.data.dataset import Dataset, Labels
from mvplatform.errors import UserError
from mvplatform.evaluation.intervals import intervals
from mvplatform.evaluation.plan import Plan
from mvplatform.evaluation.protocol import Rows
from mvplatform.records.csv_text import as_text, read_scores
from mvplatform.records.identity import metric_identities
from mvplatform.records.results import reading


class Scored(NamedTuple):
    ids: np.ndarray
    scores: np.ndarray
    labels: Labels | None


def pooled(folds: Sequence[Scored | None], data: Dataset) -> Scored | None:
    """The rows of all folds together, in the data's order."""
    found = [fold for fold in folds if fold]
    if len(found) < 2:
        return next(iter(found), None)
    ids, scores = np.concatenate([x.ids for x in found]), np.concatenate([x.scores for x in found])
    order = np.argsort(data.positions(ids), kind="stable")
    parts = [fold.labels for fold in found if fold.labels]
    values, known = np.vstack([x.values for x in parts]), np.vstack([x.known for x in parts])
    labels = replace(parts[0], values=values[order], known=known[order])
    return Scored(ids[order], scores[order], labels)


def baseline_of(task: Task, rows: Rows, scored: Scored | None) -> Scored | None:
    """The same rows, scored from the training labels alone."""
    if not scored or not rows.train.labels:
        return None
    baseline: np.ndarray = task.baseline(rows.train.labels).astype(task.score_type)
    return scored._replace(scores=np.broadcast_to(baseline, (len(scored.ids), len(baseline))))


def measured(
    plan: Plan, test: Scored | None, validation: Scored | None, baseline: Scored | None
) -> dict[str, Any]:
    """The keys of a seed's record that depend on its metrics."""
    named = {"metrics": test, "validation": validation} | ({"prior": baseline} if baseline else {})
    record = {key: plan.measure(x.scores, x.labels) if x else {} for key, x in named.items()}
    return record | {"measured_by": metric_identities(plan)}


def saved(plan: Plan, seed: int, folder: Path) -> tuple[Scored, Scored | None, Scored | None]:
    """A finished seed's test rows, its validation rows if they were saved, and the baseline."""
    tests, validations, baselines = [], [], []
    for rows in plan.protocol(seed):
        tests.append(_unscored(rows.test))
        validations.append(_unscored(rows.validation) if rows.validation else None)
        baselines.append(baseline_of(plan.task, rows, tests[-1]))
    test, validation, baseline = (pooled(x, plan.data) for x in (tests, validations, baselines))
    path = folder / "validation.csv"
    validation = _read(plan, path, validation) if path.exists() else None
    return _read(plan, folder / "predictions.csv", test), validation, baseline


def rescored(plan: Plan, record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A finished seed's record with the plan's metrics, computed from its saved predictions."""
    test, validation, baseline = saved(plan, record["seed"], folder)
    fresh = measured(plan, test, validation, baseline)
    if not validation:
        fresh["validation"] = {k: v for k, v in record["validation"].items() if k in plan.metrics}
    for name, metric in plan.metrics.items():
        if why := undetermined(plan.task, metric, test):
            wanted = fresh["measured_by"][name]
            if (
                name not in record["metrics"]
                or record.get("measured_by", {}).get(name, wanted) != wanted
            ):
                raise UserError(f"Cannot compute {name} for {folder}: {why}")
            fresh["metrics"][name] = record["metrics"][name]
    return record | fresh


def undetermined(task: Task, metric: Metric, rows: Scored) -> str:
    """Why saved predictions cannot give this metric, as where they hold only each row's cluster."""
    names = list(map(str, range(rows.scores.shape[1])))
    softer = rows.scores / 2 + np.random.default_rng(0).uniform(0, 0.1, rows.scores.shape)
    same_file = map(
        np.array_equal, *(task.columns(names, x).values() for x in (rows.scores, softer))
    )
    if not all(same_file):
        return ""
    first, second = (task.measure({"": metric}, x, rows.labels) for x in (rows.scores, softer))
    if np.allclose([*first.values()], [*second.values()], equal_nan=True):
        return ""
    return (
        "It needs the model's scores, and predictions.csv holds only its decisions. Add it to the "
        "recipe's `metrics`, and train again under another --out."
    )


def saved_intervals(plan: Plan, seed: int, folder: Path) -> dict[str, list[float]]:
    """The bootstrap interval of each of a finished seed's scores."""
    data = plan.data
    with reading(path := folder / "predictions.csv"):
        number = {str(as_text(item)): row for row, item in enumerate(data.ids.tolist())}
        ids, scores = _scores(plan, path)
        rows = np.array([number[item] for item in ids])
    labels = data.labels and data.labels.take(rows)
    groups = None if data.groups is None else data.groups[rows]
    scored = Scored(data.ids[rows], scores, labels)
    metrics = {k: x for k, x in plan.metrics.items() if not undetermined(plan.task, x, scored)}
    return {k: list(v) for k, v in intervals(plan.task, metrics, scores, labels, groups).items()}


def _unscored(rows: Dataset) -> Scored:
    return Scored(rows.ids, np.empty((len(rows), 0)), rows.labels)


def _read(plan: Plan, path: Path, rows: Scored | None) -> Scored:
    ids, scores = _scores(plan, path)
    if not rows or ids != [str(as_text(item)) for item in rows.ids.tolist()]:
        raise UserError(f"{path} does not hold the rows of its seed, so no metric can be added.")
    return rows._replace(scores=scores)


def _scores(plan: Plan, path: Path) -> tuple[list[str], np.ndarray]:
    task, names = plan.task, plan.names
    with reading(path):
        # With `clusters: auto`, each seed's model has counted its own.
        names = names or json.loads((path.parent / "model/model.json").read_bytes())["names"]
        ids, columns = read_scores(path)
        spelt = {x: columns[as_text(x)] for x in task.columns(names, np.zeros((0, len(names))))}
        return ids, task.scores(names, spelt).astype(task.score_type)
