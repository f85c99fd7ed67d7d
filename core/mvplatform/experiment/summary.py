"""A run's `result.json`: the means and deviations of its seeds, and how they were obtained."""

import platform
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from mvplatform.experiment import identity
from mvplatform.experiment.grid import Cell
from mvplatform.experiment.plan import Plan
from mvplatform.experiment.trial import Trial
from mvplatform.registry import installed

FORMAT = 1


@dataclass
class Result:
    """A finished run."""

    summary: dict[str, Any]
    """What `result.json` holds."""
    folder: Path | None = None
    trials: list[Trial] = field(default_factory=list)
    """Each seed's scores and model, where they were not written to a folder."""

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Metric -> its `mean`, `std` and `values`."""
        return self.summary["metrics"]


def about(cell: Cell, plan: Plan) -> dict[str, Any]:
    """The part of a summary that is known before training."""
    recipe, data = plan.recipe.dump(), plan.data
    source = recipe["views"]
    protocol = [recipe[key] for key in ("task", "split", "corruptors", "clusters")]
    return {
        "format": FORMAT,
        "name": cell.name,
        "cell": cell.coordinates,
        "identity": identity.digest(identity.identity_of(plan)),
        "task": plan.task.name,
        "model": plan.recipe.model.use,
        "data": {
            "name": Path(source["path"]).name if source["use"] == "file" else source["use"],
            "source": source["use"],
            "fingerprint": data.fingerprint,
            "folds": plan.inputs.folds_fingerprint,
            "samples": len(data),
            "views": [view.name for view in data.views],
        },
        "protocol": identity.digest([*protocol, plan.inputs.folds_fingerprint]),
        "transductive": plan.recipe.transductive or not plan.task.supervised,
        "validation_labels": recipe["split"]["validation_labels"] if plan.task.supervised else None,
        "lower_is_better": [name for name, m in plan.metrics.items() if not m.higher_is_better],
        "settings": identity.flatten({k: v for k, v in recipe.items() if k != "seeds"}),
        "versions": _versions(),
    }


def summarise(known: dict[str, Any], records: list[dict[str, Any]]) -> dict[str, Any]:
    def each(key: str) -> list[Any]:
        return [record[key] for record in records]

    first = records[0]
    summary = {
        "metrics": _spread(each("metrics")),
        "seeds": each("seed"),
        "validation": _spread(each("validation")),
        "selected_by": _selected_by(first),
        "rates": {
            name: _spread([rates[name] for rates in each("rates")]) for name in first["rates"]
        },
        "seconds": _spread(each("seconds")),
        "parameters": first["parameters"],
        "device": ", ".join(dict.fromkeys(each("device"))),
        **{key: each(key) for key in ("masks", "rows", "chosen", "notes")},
    }
    if "clusters" in first:
        collapsed = any(report["collapsed"] for report in each("clusters"))
        return summary | {"collapsed": collapsed, "clusters": each("clusters")} | known
    return summary | {"prior": _spread(each("prior"))} | known


def _selected_by(record: dict[str, Any]) -> str:
    if not any(key.endswith(("epoch", "members")) for key in record["chosen"]):
        return "no epochs"
    return (
        f"validation {next(iter(record['validation']))}" if record["validation"] else "last epoch"
    )


def _spread(values: list[dict[str, float]]) -> dict[str, dict[str, Any]]:
    """Per key, the mean and the sample deviation, which is 0 for one seed."""
    columns = {key: [row[key] for row in values if key in row] for key in values[0]}
    return {
        key: {
            "mean": float(np.mean(column)),
            "std": float(np.std(column, ddof=1)) if len(column) > 1 else 0.0,
            "values": column,
        }
        for key, column in columns.items()
    }


@cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("torch", "numpy", "scipy")}
    return {"python": platform.python_version()} | installed().versions | libraries
