"""A run's `result.json`: the means and deviations of its seeds, and how they were obtained."""

from __future__ import annotations

import platform
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvplatform.records import identity
from mvplatform.records.results import FORMAT, RunRecord, Spread
from mvplatform.registry import installed

if TYPE_CHECKING:
    from mvplatform.components.task import Task
    from mvplatform.evaluation.plan import Plan
    from mvplatform.evaluation.trial import Trial
    from mvplatform.recipe.grid import Cell


@dataclass
class Result:
    """A finished run."""

    summary: dict[str, Any]
    """What `result.json` holds."""
    folder: Path | None = None
    trials: list[Trial] = field(default_factory=list)
    """Each seed's scores and model. They are kept only if no folder was written."""

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """The `mean`, `std` and `values` of each metric, by the metric's name."""
        return self.summary["metrics"]

    @cached_property
    def record(self) -> RunRecord:
        """The summary with typed fields."""
        return RunRecord.model_validate(self.summary)


def about(cell: Cell, plan: Plan) -> dict[str, Any]:
    """The part of a summary that is known before training."""
    recipe, data = plan.recipe.dump(), plan.data
    source, folds = recipe["views"], plan.splitter.fingerprint
    protocol = [
        identity.plainly(recipe)[key] for key in ("task", "split", "corruptors", "clusters")
    ]
    return {
        "format": FORMAT,
        "name": cell.name,
        "cell": cell.coordinates,
        "identity": identity.digest(identity.identity_of(plan)),
        "task": plan.task.name,
        "model": plan.recipe.model.use,
        "data": {
            "name": Path(source["path"]).name if "path" in source else source["use"],
            "source": source["use"],
            "fingerprint": data.fingerprint,
            "folds": folds,
            "samples": len(data),
            "views": [view.name for view in data.views],
        },
        "protocol": identity.digest([*protocol, folds]),
        "transductive": plan.recipe.transductive or not plan.task.supervised,
        "validation_labels": recipe["split"]["validation_labels"] if plan.task.supervised else None,
        "lower_is_better": [name for name, m in plan.metrics.items() if not m.higher_is_better],
        "settings": identity.flatten(
            {k: v for k, v in recipe.items() if k not in ("seeds", "refit", "latex")}
        ),
        "latex": plan.recipe.latex,
        "plugins": plan.plugins(),
        "versions": _versions(),
    }


def summarise(known: dict[str, Any], records: list[dict[str, Any]], task: Task) -> dict[str, Any]:
    def each(key: str) -> list[Any]:
        return [record[key] for record in records]

    first = records[0]
    summary = {
        "metrics": _spread(each("metrics")),
        "seeds": each("seed"),
        "validation": _spread(each("validation")),
        "selected_by": _selected_by(first, known["settings"].get("model.train.monitor")),
        "rates": {
            name: _spread([rates[name] for rates in each("rates")]) for name in first["rates"]
        },
        "seconds": _spread(each("seconds")),
        "parameters": first["parameters"],
        "device": ", ".join(dict.fromkeys(each("device"))),
        "precision": ", ".join(dict.fromkeys(x.get("precision", "float32") for x in records)),
        "folds": first.get("folds", 1),
        "warnings": list(dict.fromkeys(line for x in records for line in x.get("warnings", ()))),
        **{key: each(key) for key in ("masks", "rows", "chosen", "notes")},
    }
    if kept := {x["seed"]: x["kept_from"] for x in records if "kept_from" in x}:
        summary["kept_from"] = {str(seed): code for seed, code in kept.items()}
    if "prior" in first:
        summary["prior"] = _spread(each("prior"))
    return summary | task.summary(records) | known


def _selected_by(record: dict[str, Any], monitor: str | None) -> str:
    if not any(key.endswith(("epoch", "members")) for key in record["chosen"]):
        return "no epochs"
    return (
        f"validation {monitor or next(iter(record['validation']))}"
        if record["validation"]
        else "last epoch"
    )


def _spread(values: list[dict[str, float]]) -> dict[str, dict[str, Any]]:
    columns = {key: [row[key] for row in values if key in row] for key in values[0]}
    return {key: Spread.of(column).model_dump() for key, column in columns.items()}


@cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("torch", "numpy", "scipy")}
    return {"python": platform.python_version()} | installed().versions | libraries
