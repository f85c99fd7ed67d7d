"""The clustering methods that SLC_CE is compared with: scores and time."""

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


def scores(recipes: list[str], folder: Path) -> None:
    def row(recipe: str) -> list[str]:
        result, timing = common.timed_run(recipe, seeds=SEEDS, **options(recipe, folder))
        return [f"`{recipe}`", *cells(result), str(timing)]

    common.table(["Recipe", "ACC", "NMI", "Time a seed"], map(row, recipes))


if __name__ == "__main__":
    classical = [f"{name}_{data}" for data in ("scene15", "handwritten") for name in CLASSICAL]
    tables = {name: partial(scores, [f"{name}_scene15"]) for name in DEEP}
    common.main(__doc__, {"classical": partial(scores, classical), **tables})
