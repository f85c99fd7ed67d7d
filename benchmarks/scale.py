"""Time and memory at ten times the size, on generated data; and approximate neighbour search."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from common import corel5k, main, measured_command, spread, table

import mvplatform
from mvplatform.nn import nearest, neighbours, unit_centred
from mvplatform.testing import toy_data

FIVE_EPOCHS = ["--set=model.train.epochs=5"]
METHODS = {
    "DMHNF": ("multilabel", ["dmhnf_yeast", *FIVE_EPOCHS]),
    "SLC_CE": ("clustering", ["slcce_handwritten", *FIVE_EPOCHS]),
    "`auto_multilabel`": ("multilabel", ["auto_multilabel"]),
    "`auto_classification`": ("classification", ["auto_classification"]),
    "`auto_clustering`": ("clustering", ["auto_clustering"]),
}


def generated(task: Any, rows: int, views: int = 3, width: int = 128, more: int = 1) -> Any:
    outputs = more * (50 if task == "multilabel" else 10)
    return toy_data(task, rows, [width] * views, outputs, missing=0.5)


def measure(method: str, **shape: int) -> tuple[float, float]:
    """The seconds of one seed, and the peak GB of the whole command."""
    task, arguments = METHODS[method]
    data = generated(task, **shape)
    arrays = {"labels": data.labels.values if task == "multilabel" else data.labels.classes}
    for view in data.views:
        arrays[view.name] = np.full((len(data), view.features), np.nan, np.float32)
        arrays[view.name][view.rows] = view.values
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(Path(scratch, "data.npz"), **arrays)
        options = ["--data=data.npz", "--no-corruptors", "--device=cpu"]
        summary, peak = measured_command(scratch, *arguments, *options)
    return summary["seconds"]["total"]["mean"], peak


def rows(_: Path) -> None:
    def row(method: str) -> list[str]:
        (small, _), (large, peak) = (measure(method, rows=count) for count in (20_000, 200_000))
        return [method, *(f"{figure:.1f}" for figure in (small, large, large / small, peak))]

    table(["", "20,000 rows, s", "200,000 rows, s", "Ratio", "Peak GB"], map(row, METHODS))


def shape(_: Path) -> None:
    changes = {"labels or clusters": {"more": 10}, "views": {"views": 30}, "width": {"width": 1280}}

    def row(method: str) -> Iterator[str]:
        usual, _ = measure(method, rows=2000)
        yield from (method, f"{usual:.1f}")
        for change in changes.values():
            seconds, peak = measure(method, rows=2000, **change)
            yield f"{seconds / usual:.1f} ({peak:.1f} GB)"

    table(["", "2,000 rows, s", *(f"10 times the {name}" for name in changes)], map(row, METHODS))


def search(folder: Path) -> None:
    """Corel5k is too small for the index, so it is forced on, with as many cells as at 20,000."""

    def recall(values: np.ndarray) -> float:
        points = unit_centred(torch.from_numpy(values))[0]
        found = nearest(points, 20)[1][:1000]
        exact = (points[:1000] @ points.T).fill_diagonal_(-torch.inf).topk(20).indices
        return float((found[:, :, None] == exact[:, None]).any(2).float().mean())

    def ap() -> np.ndarray:
        result = mvplatform.run("dmhnf_corel5k", seeds=[0, 1], device="cpu", **corel5k(folder))
        return np.array(result.metrics["ap"]["values"])

    plan = mvplatform.plan_for("dmhnf_corel5k", set={"model": "prior"}, **corel5k(folder))
    train = plan.rows(0).train
    views = plan.fit(train, 0, torch.device("cpu")).transform(train).views
    large, exact = generated("multilabel", 140_000).views[0].values, ap()
    found = [[f"Generated, {len(large):,} points", f"{recall(large):.3f}", ""]]
    per_cell = len(views[0].rows) * neighbours._POINTS_PER_CELL // neighbours.MAX_EXACT_POINTS
    with patch.multiple(neighbours, MAX_EXACT_POINTS=0, _POINTS_PER_CELL=per_cell):
        recalls = spread([recall(view.values) for view in views])
        found.append(["Corel5k's views", recalls, spread(ap() - exact, "+")])
    table(["Data", "Recall of 20 neighbours", "Change in DMHNF's test AP"], found)


if __name__ == "__main__":
    main(__doc__, {one.__name__: one for one in (rows, shape, search)})
