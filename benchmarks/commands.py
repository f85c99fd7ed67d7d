"""CPU seconds of every command and estimator, on a small, a tall and a wide generated input."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import MVP, main, table
from threadpoolctl import threadpool_limits

import mvplatform

SIZES = {"Small": (300, 40), "Tall": (20_000, 40), "Wide": (300, 5_000)}
"""The rows, and the columns of the widest view."""
ESTIMATOR_SIZES = SIZES | {"Tall": (5_000, 40)}
WITHOUT_DATA = ["--help", "list", "check auto", "new-plugin mine"]
WITH_DATA = [
    "inspect data",
    "run auto --data data --out auto",
    "run network.yaml --data data --out network",
    "predict auto data --out scores.csv",
    "score auto data",
    "embed auto data --out embedding.csv",
    "impute data --out filled",
    "explain auto",
    "audit auto --data data --parts 2 --out audit.csv",
    "compare auto network",
    "plot network",
    "tune network.yaml --data data --trials 3",
]
NETWORK = """
task: classification
views: {use: file, path: data}
transforms: [one_hot, impute]
model: {use: network, train: {epochs: 10}}
seeds: [0]
"""


def generated(rows: int, width: int) -> tuple[dict[str, pd.DataFrame], np.ndarray]:
    """Views of mixed columns, skewed counts and ratings, with gaps, and six factors behind them."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 6))

    def noisy(columns: int) -> np.ndarray:
        return factors @ rng.normal(size=(6, columns)) / 2 + rng.normal(size=(rows, columns))

    clinic = pd.DataFrame(noisy(12).round(3)).mask(rng.random((rows, 12)) < 0.05)
    for at in range(3):
        clinic[at] = pd.qcut(clinic[at], 5, labels=[*"abcde"]).astype(object)
    counts = pd.DataFrame(rng.poisson(np.exp(2 + noisy(width) / 2)))
    ratings = pd.DataFrame((3 + noisy(20)).round().clip(1, 5))
    views = {"clinic": clinic, "counts": counts[rng.random(rows) < 0.8]}
    views["ratings"] = ratings[rng.random(rows) < 0.6]
    return {name: x.add_prefix(name).reindex(range(rows)) for name, x in views.items()}, factors


def write(folder: Path, rows: int, width: int) -> None:
    views, factors = generated(rows, width)
    views["labels"] = pd.DataFrame({"label": np.array([*"ABCD"])[factors[:, :4].argmax(1)]})
    (folder / "data").mkdir(parents=True)
    for name, view in views.items():
        view = view.dropna(how="all").rename("s{}".format)
        view.to_csv(folder / f"data/{name}.csv", index_label="id")
    (folder / "network.yaml").write_text(NETWORK)


def cpu_seconds(folder: Path, *command: str) -> str:
    """Of a process and those that it starts, such as the one that logs to MLflow."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    alone = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, cwd=folder, env=alone, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f}"


def start(data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        commands = {'python -c "import torch"': [sys.executable, "-c", "import torch"]}
        commands |= {f"mvp {line}": [*MVP, *line.split()] for line in WITHOUT_DATA}
        rows = ([f"`{name}`", cpu_seconds(Path(scratch), *x)] for name, x in commands.items())
        table(["Command", "Seconds"], rows)


def commands(data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(SIZES))]
        for folder, size in zip(folders, SIZES.values(), strict=True):
            write(folder, *size)
        rows = (
            [f"`mvp {line}`", *(cpu_seconds(folder, *MVP, *line.split()) for folder in folders)]
            for line in WITH_DATA
        )
        table(["Command", *SIZES], rows)


def fit_and_use(name: str, rows: int, width: int) -> Iterator[float]:
    views, factors = generated(rows, width)
    targets = {"Classifier": factors[:, :4].argmax(1), "Regressor": factors[:, 0]}
    targets["Multilabel"] = (factors > 0.5).astype(float)
    X = pd.concat(views.values(), axis=1)
    model = getattr(mvplatform, f"MultiView{name}")(views={view: f"{view}*" for view in views})
    use = model.transform if name == "Imputer" else model.predict
    for work in (lambda: model.fit(X, targets.get(name)), lambda: use(X)):
        started = time.process_time()
        work()
        yield time.process_time() - started


def estimators(data: Path) -> None:
    def row(name: str) -> list[str]:
        list(fit_and_use(name, 60, 5))  # The first fit imports libraries.
        times = (fit_and_use(name, *size) for size in ESTIMATOR_SIZES.values())
        return [f"`MultiView{name}`", *("{:.1f} + {:.2f}".format(*pair) for pair in times)]

    names = ["Classifier", "Multilabel", "Regressor", "Clusterer", "Imputer"]
    with threadpool_limits(1):
        table(["Estimator", *SIZES], map(row, names))


if __name__ == "__main__":
    main(__doc__, {"start": start, "commands": commands, "estimators": estimators})
