"""How long `mvp compare` takes on a study of 2,000 cells, as a whole process."""

import contextlib
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path

import common

import mvplatform

RATES, METHODS = 50, 40


@contextlib.contextmanager
def study(folder: Path, track: bool) -> Iterator[None]:
    """Run `prior` on Emotions, in a scratch folder: 50 conditions of 40 methods, two seeds each."""
    recipe = {
        "views": {"use": "file", "path": str(folder.resolve() / "emotions.mat")},
        "corruptors": [{"use": "missing_labels"}],
        "transforms": [{"use": "pca"}],
        "model": "prior",
        "seeds": [0, 1],
        "grid": {
            "corruptors.missing_labels.rate": [number / 100 for number in range(RATES)],
            "transforms.pca.dims": list(range(1, METHODS + 1)),
        },
    }
    os.environ |= {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_EXPERIMENT_NAME": "study"}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        mvplatform.study(recipe, out="study", track=track, device="cpu")
        yield


def report(*commands: str) -> None:
    def seconds(arguments: str) -> float:
        command = [sys.executable, "-m", "mvplatform", "compare", *arguments.split()]
        run = lambda: subprocess.run(command, check=True, capture_output=True)  # noqa: E731
        return min(timeit.repeat(run, number=1, repeat=3))

    rows = ([f"`mvp compare {arguments}`", f"{seconds(arguments):.2f}"] for arguments in commands)
    common.table([f"{RATES * METHODS:,} cells", "Seconds, best of three"], rows)


def folders(folder: Path) -> None:
    with study(folder, track=False):
        report("study", "study --pivot", "study --format latex", "study --format csv")


def mlflow(folder: Path) -> None:
    with study(folder, track=True):
        report("--experiment study")


if __name__ == "__main__":
    common.main(__doc__, {"folders": folders, "mlflow": mlflow})
