"""What the benchmark scripts share: the unit of time, timed runs, tables and the command line."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

import mvplatform

MVP = [sys.executable, "-m", "mvplatform"]


def unit() -> float:
    """Seconds for one 4096 x 4096 float32 product on the CPU: the best of five."""
    square = torch.randn(4096, 4096)
    return min(timeit.repeat(lambda: square @ square, number=1, repeat=5))


@dataclass
class Timing:
    seconds: float = 0.0
    unit: float = 0.0

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, or {self.seconds / self.unit:.1f} units"


@contextmanager
def timed() -> Iterator[Timing]:
    """Time a block, against the smaller of the units taken just before and just after it."""
    timing, before, started = Timing(), unit(), time.perf_counter()
    yield timing
    timing.seconds, timing.unit = time.perf_counter() - started, min(before, unit())


def timed_run(recipe: Any, **options: Any) -> tuple[mvplatform.Result, Timing]:
    """Run on the CPU into a scratch folder. Also gives a seed's mean time, saving included."""
    with tempfile.TemporaryDirectory() as folder, timed() as timing:
        result = mvplatform.run(recipe, out=Path(folder, "run"), device="cpu", **options)
    return result, Timing(result.summary["seconds"]["total"]["mean"], timing.unit)


def measured_command(folder: str, *arguments: str) -> tuple[dict[str, Any], float]:
    """`mvp run` of seed 0 as a process in this folder: its summary, and its peak memory in GB."""
    # A child's peak counts its parent's memory at the fork, so a small process starts it.
    watch = (
        "import resource as r, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watch, *MVP, "run", *arguments, "--seeds=0", "--out=out"]
    peak = subprocess.check_output(command, cwd=folder, env=os.environ | {"MVP_DATA_DIR": folder})
    return json.loads(Path(folder, "out/result.json").read_bytes()), int(peak) * 1024 / 1e9


def corel5k(folder: Path) -> dict[str, Any]:
    """The options of `mvplatform.run` for four-view Corel5k and its folds."""
    return {
        "data": folder / "corel5k_four_view.mat",
        "folds": folder / "corel5k_four_view_folds.mat",
    }


def published() -> dict[str, Any]:
    """Rivals' and published figures. None of them was rerun."""
    return yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())


def spread(values: Sequence[float] | np.ndarray, sign: str = "") -> str:
    """Mean ± sample deviation."""
    deviation = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):{sign}.3f}{deviation}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def main(description: str | None, tables: Mapping[str, Callable[[Path], None]]) -> None:
    """`script DATA_FOLDER [TABLE ...]` prints the named tables, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the data files")
    parser.add_argument("tables", nargs="*", help=f"any of: {', '.join(tables)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    for name in arguments.tables or tables:
        print(f"## {name}\n", flush=True)
        tables[name](arguments.data)
