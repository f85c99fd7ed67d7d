"""Each neural model's score in float32 and in bfloat16, paired by seed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import corel5k, main, spread, table

import mvplatform

SEEDS = 3


def precision(folder: Path) -> None:
    scene15 = {"data": folder / "Scene-15.mat", "seeds": range(5, 5 + SEEDS)}
    folds = corel5k(folder) | {"seeds": range(SEEDS)}
    cases = {
        "dmhnf_corel5k": folds,
        "dicnet_corel5k_fast": folds,
        "slcce_scene15": scene15,
        "completer_scene15_fast": scene15,
        "quickstart": {"seeds": range(SEEDS)},
    }

    def scores(recipe: str, setting: str) -> np.ndarray:
        result = mvplatform.run(recipe, set={"model.train.precision": setting}, **cases[recipe])
        return np.array(next(iter(result.record.metrics.values())).values)

    def rows() -> Iterator[list[str]]:
        for recipe in cases:
            full, half = scores(recipe, "float32"), scores(recipe, "bfloat16")
            yield [f"`{recipe}`", spread(full), spread(half), spread(half - full, "+")]

    table(["Recipe", "float32", "bfloat16", "Paired difference"], rows())


if __name__ == "__main__":
    main(__doc__, {"precision": precision})
