"""The clustering methods that SLC_CE is compared with: scores and time."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import common

import mvplatform

CLASSICAL = ("cbg", "pimvc", "scsl")
DEEP = ("divide", "vital", "cpspan", "dvimc", "apadc")
SEEDS = [5, 6, 7]
METRICS = ("acc", "nmi")
WIDE_VIEWS = {"select_views": ["fou", "fac", "kar", "pix", "zer"]}


def options(recipe: str, folder: Path) -> dict[str, Any]:
    """Handwritten loses its narrowest view, as the authors' solvers refuse it."""
    return {"data": folder / "Scene-15.mat"} if "scene15" in recipe else {"set": WIDE_VIEWS}


def cells(result: mvplatform.Result) -> list[str]:
    return [common.spread(result.metrics[name]["values"]) for name in METRICS]


def scores(recipes: list[str], seeds: list[int], folder: Path) -> None:
    """With processor time, which other work on the machine hardly changes."""

    def row(recipe: str) -> list[str]:
        started = time.process_time()
        result = mvplatform.run(recipe, seeds=seeds, device="cpu", **options(recipe, folder))
        seconds = (time.process_time() - started) / len(seeds)
        return [f"`{recipe}`", *cells(result), f"{seconds:.1f}"]

    common.table(["Recipe", "ACC", "NMI", "CPU seconds a seed"], map(row, recipes))


def units(recipes: list[str], folder: Path) -> None:
    def row(recipe: str) -> list[str]:
        result, taken = common.timed_run(recipe, seeds=SEEDS, **options(recipe, folder))
        return [f"`{recipe}`", *cells(result), f"{taken:.1f}"]

    common.table(["Recipe", "ACC", "NMI", "Units a seed"], map(row, recipes))


def shortened(method: str, divisor: int, folder: Path) -> tuple[mvplatform.Result, int, float]:
    """One seed with each stage cut to this part of its epochs: also its epochs and CPU seconds."""
    train = mvplatform.resolve(mvplatform.Model, method).settings.train
    lengths = {x.name: {"epochs": max(1, x.epochs // divisor)} for x in train.listed()}
    changes = {"model.train": {"stages": lengths} if train.stages else lengths["train"]}
    recipe, started = f"{method}_scene15", time.process_time()
    result = mvplatform.run(
        recipe, seeds=SEEDS[:1], set=changes, device="cpu", **options(recipe, folder)
    )
    return result, sum(x["epochs"] for x in lengths.values()), time.process_time() - started


def short(folder: Path) -> None:
    """One epoch of each stage against a fifth of it. Their difference times an epoch."""

    def rows() -> Iterator[list[Any]]:
        for method in DEEP[1:]:
            first, few, before = shortened(method, 1000, folder)
            later, many, after = shortened(method, 5, folder)
            seconds = (after - before) / (many - few)
            both = (" / ".join(cells(result)) for result in (first, later))
            yield [f"`{method}_scene15`", *both, many, f"{seconds:.2f}"]

    header = ["Recipe", "One epoch a stage", "A fifth of each stage", "Epochs", "CPU s an epoch"]
    common.table(header, rows())


if __name__ == "__main__":
    classical = [f"{name}_{data}" for data in ("scene15", "handwritten") for name in CLASSICAL]
    tables = {
        "classical": partial(scores, classical, SEEDS),
        "short": short,
        **{f"{x}_once": partial(scores, [f"{x}_scene15"], SEEDS[:1]) for x in DEEP},
        "classical_time": partial(units, classical),
        **{name: partial(units, [f"{name}_scene15"]) for name in DEEP},
    }
    common.main(__doc__, tables)
