"""Each neural model's score in float32 and in bfloat16, paired by seed."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import corel5k, main, spread, table
from comparators_clustering import DEEP
from torch.utils._python_dispatch import TorchDispatchMode

import mvplatform
from mvplatform.training.precision import has_bfloat16

SEEDS = 3
PRODUCTS = {getattr(torch.ops.aten, name).default for name in ("mm", "addmm", "bmm", "baddbmm")}


class RoundedProducts(TorchDispatchMode):
    """Multiplies bfloat16 as the hardware does: it sums in float32, and rounds the result once.

    Torch's own emulation is too slow to train a wide network.
    """

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in PRODUCTS and args[0].dtype == torch.bfloat16:
            return function(*(x.float() for x in args), **kwargs or {}).bfloat16()
        return function(*args, **kwargs or {})


def scores(recipe: str, setting: str, **options: Any) -> np.ndarray:
    """The first metric of each seed."""
    emulated = setting == "bfloat16" and not has_bfloat16(torch.device("cpu"))
    with RoundedProducts() if emulated else nullcontext():
        options |= {"set": {"model.train.precision": setting}, "device": "cpu"}
        result = mvplatform.run(recipe, **options)
    return np.array(next(iter(result.record.metrics.values())).values)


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

    def rows() -> Iterator[list[str]]:
        for recipe, options in cases.items():
            full, half = (scores(recipe, name, **options) for name in ("float32", "bfloat16"))
            yield [f"`{recipe}`", spread(full), spread(half), spread(half - full, "+")]

    table(["Recipe", "float32", "bfloat16", "Paired difference"], rows())


def comparator(name: str, folder: Path) -> None:
    """One seed in bfloat16. It is the seed whose float32 score is on the leaderboard."""
    if name == "sip":
        recipe, options = "sip_corel5k", corel5k(folder) | {"seeds": [0]}
    else:
        recipe, options = f"{name}_scene15", {"data": folder / "Scene-15.mat", "seeds": [5]}
    table(["Recipe", "bfloat16"], [[f"`{recipe}`", spread(scores(recipe, "bfloat16", **options))]])


if __name__ == "__main__":
    comparators = {name: partial(comparator, name) for name in ("sip", *DEEP)}
    main(__doc__, {"precision": precision, **comparators})
