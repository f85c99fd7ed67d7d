"""The CUDA path: its contract checks, its scores beside the CPU's, and DMHNF at ESPGame's size."""

import subprocess
import sys
from pathlib import Path

import dmhnf
import torch
from common import main, spread, table

import mvplatform

RECIPES = (
    "quickstart",
    "dmhnf_yeast",
    "dicnet_yeast",
    "imvwl_yeast",
    "auto_multilabel",
    "auto_classification",
    "auto_clustering",
    "slcce_handwritten",
    "completer_handwritten",
)


def checks(_: Path) -> None:
    command = [sys.executable, "-m", "pytest", "-q", "-k", "agrees_across_devices"]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)


def scores(_: Path) -> None:
    """The devices draw different random numbers, so scores agree as those of two seeds do."""

    def row(recipe: str) -> list[str]:
        results = [mvplatform.run(recipe, seeds=[0, 1], device=name) for name in ("cpu", "cuda")]
        firsts = [spread(next(iter(result.metrics.values()))["values"]) for result in results]
        seconds = [result.summary["seconds"]["total"]["values"][1] for result in results]
        return [f"`{recipe}`", *firsts, *(f"{figure:.1f}" for figure in seconds)]

    table(["Recipe", "CPU", "CUDA", "CPU, s", "CUDA, s"], map(row, RECIPES))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This machine has no CUDA device.")
    main(__doc__, {one.__name__: one for one in (checks, scores, dmhnf.espgame)})
