"""`mvp explain` on generated data whose useful columns are known, and its time on real data.

python benchmarks/explain.py DATA_FOLDER [needles] [time]
"""

import io
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import main, table

import mvplatform
import mvplatform_toolkit.explain.figure  # noqa: F401 (so that its import is not timed)
from mvplatform_toolkit.explain.command import explain

COLUMNS, USEFUL = 2000, 5
CASES = [
    ("auto_classification", 300, (0, 1, 2)),
    ("auto_regression", 300, (0, 1, 2)),
    ("auto_classification", 1000, (0,)),
    ("auto_classification", 3000, (0,)),
]


def processor_seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def explained(recipe: str, data: Path | str) -> tuple[dict[str, Any], list[str]]:
    """What the command finds, and its cost: in seconds, and in fits on all rows."""
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        mvplatform.run(recipe, data=data, out=run, seeds=[0], device="cpu", refit=False)
        plan = mvplatform.plan_for(run / "recipe.yaml")
        fit = processor_seconds(lambda: plan.fit(plan.data, 0, torch.device("cpu")))
        arguments = [str(run), "--json", "--device=cpu"]
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(io.StringIO()):
            seconds = processor_seconds(lambda: explain(arguments, standalone_mode=False))
    return json.loads(printed.getvalue()), [f"{seconds:.1f}", f"{seconds / fit:.1f}"]


def needles(folder: Path) -> None:
    """The target is the sum of five columns and some noise. A second view is noise alone."""

    def rows() -> Iterator[list[Any]]:
        for recipe, count, seeds in CASES:
            for seed in seeds:
                rng = np.random.default_rng(seed)
                wide, noise = (rng.normal(size=(count, x)).astype("f4") for x in (COLUMNS, 50))
                useful = rng.choice(COLUMNS, USEFUL, replace=False)
                target = wide[:, useful].sum(1) + rng.normal(size=count) / 2
                labels = target if recipe == "auto_regression" else (target > 0).astype(int)
                with tempfile.TemporaryDirectory() as scratch:
                    np.savez(path := Path(scratch, "x.npz"), wide=wide, noise=noise, labels=labels)
                    found, cost = explained(recipe, path)
                top = {(x["view"], x["name"]) for x in found["features"][:10]}
                hits = sum(("wide", str(column)) in top for column in useful)
                change = {x["view"]: x["removed"] for x in found["views"]}["noise"]["change"]
                interval = f"{change['low']:+.3f} to {change['high']:+.3f}"
                yield [recipe, count, seed, hits, interval, *cost]

    header = ["Recipe", "Rows", "Seed", "Useful in the top ten", "Without the noise view"]
    table([*header, "Processor seconds", "Fits"], rows())


def timing(folder: Path) -> None:
    def rows() -> Iterator[list[Any]]:
        sets = {"Breast": folder / "users/breast/train", "Handwritten": "handwritten"}
        for name, data in (sets | {"Yeast": "yeast"}).items():
            found, cost = explained("auto", data)
            yield [name, found["rows"], *cost]

    table(["Data", "Held-out rows", "Processor seconds", "Fits"], rows())


if __name__ == "__main__":
    main(__doc__, {"needles": needles, "time": timing})
