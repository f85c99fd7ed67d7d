"""The CUDA path: its contract checks, its scores beside the CPU's, and DMHNF at ESPGame's size."""

import subprocess
import sys
from pathlib import Path

import dmhnf
from common import main, spread, table

import mvplatform

PYTEST = [sys.executable, "-m", "pytest", "-q"]
CHECKS = "agrees_across_devices"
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
    """Every first-party component learns on the GPU, and its saved models serve on both devices."""
    command = [*PYTEST, "tests/test_contracts.py", "-k", CHECKS]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)


def scores(_: Path) -> None:
    """The devices draw different random numbers, so scores agree as those of two seeds do."""

    def row(recipe: str) -> list[str]:
        results = [mvplatform.run(recipe, seeds=[0, 1], device=name) for name in ("cpu", "cuda")]
        metric = next(iter(results[0].metrics))
        found = [spread(result.metrics[metric]["values"]) for result in results]
        # The first seed also pays for starting the device and importing libraries.
        second = [result.trials[1].record for result in results]
        times = [f"{one['seconds']['total']:.1f} in {one['precision']}" for one in second]
        return [f"`{recipe}`", metric, *found, *times, second[1]["device"]]

    table(["Recipe", "Metric", "CPU", "CUDA", "CPU, s", "CUDA, s", "GPU"], map(row, RECIPES))


def run() -> None:
    try:
        mvplatform.pick_device("cuda")
    except mvplatform.UserError as error:
        sys.exit(str(error))
    main(__doc__, {one.__name__: one for one in (checks, scores, dmhnf.espgame)})


if __name__ == "__main__":
    run()
