"""Reading speed, as ratios to the libraries underneath.

The values are generated, as only their number matters. Times are the best of several runs.
"""

import logging
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pymatreader
import scipy.io
from common import main, table

from mvplatform import Source, resolve
from mvplatform.data.cells import refuse_infinite
from mvplatform.data.dataset import Dataset

MVP = Path(sys.executable).with_name("mvp")
LIBRARIES = {
    "npz": "numpy",
    "mat": "scipy.io",
    "mat 7.3": "pymatreader, h5py",
    "LEAR": "numpy",
    "Parquet": "pyarrow.parquet",
    "Parquet, against pandas": "pandas",
    "CSV": "pyarrow.csv",
}


def read_data(path: Path) -> Dataset:
    return resolve(Source, {"use": "file", "path": str(path)}).build().load()


def best(action: Callable[[], object], runs: int) -> float:
    return min(timeit.repeat(action, number=1, repeat=runs))


def write(kind: str, values: np.ndarray, folder: Path) -> tuple[Path, Callable[[], object]]:
    """A file of these values, and the one library call that reads it."""
    if kind == "npz":
        np.savez(path := folder / "data.npz", view=values)
        return path, lambda: np.load(path)["view"]
    if kind == "mat":
        scipy.io.savemat(path := folder / "data.mat", {"X": values})
        return path, lambda: scipy.io.loadmat(path)
    if kind == "mat 7.3":
        with h5py.File(path := folder / "data.mat", "w", userblock_size=512) as file:
            file["X"] = values.T
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
        return path, lambda: pymatreader.read_mat(path)
    if kind == "LEAR":
        path = folder / "set_train_Gist.fvec"
        np.insert(values.view(np.uint32), 0, values.shape[1], axis=1).tofile(path)
        return folder, lambda: np.fromfile(path, np.float32)
    columns = {f"x{number}": column for number, column in enumerate(values.T)}
    arrow = pa.table({"id": np.random.default_rng(0).permutation(len(values)), **columns})
    if kind.startswith("Parquet"):
        pa.parquet.write_table(arrow, path := folder / "view.parquet")
        if kind.endswith("pandas"):
            return folder, lambda: pd.read_parquet(path)
        return folder, lambda: pa.parquet.ParquetFile(path).read()
    pa.csv.write_csv(arrow, path := folder / "view.csv")
    options = pa.csv.ReadOptions(block_size=1 << 26, use_threads=False)  # As the reader's.
    return folder, lambda: pa.csv.read_csv(path, options)


def files(rows: int, columns: int) -> Iterator[tuple[str, Path, Callable[[], object]]]:
    values = np.random.default_rng(0).random((rows, columns), np.float32).round(4)
    for kind in LIBRARIES:
        with tempfile.TemporaryDirectory() as folder:
            yield kind, *write(kind, values, Path(folder))


def passes(data: Dataset) -> str:
    refuse_infinite(data.views[0], data.ids)
    return replace(data).fingerprint


def formats(_: Path) -> None:
    def row(kind: str, path: Path, library: Callable[[], object]) -> list[str]:
        theirs, ours = best(library, 3), best(lambda: read_data(path), 3)
        data = read_data(path)
        checks = best(lambda: passes(data), 3)
        return [kind, *(f"{figure:.2f}" for figure in (theirs, ours, ours / theirs, checks))]

    header = ["Format", "Library call, s", "Reader, s", "Ratio", "Fingerprint and cells, s"]
    table(header, starmap(row, files(20_000, 4096)))


_MEASURE = """
import re, sys, time, pyarrow.csv
from mvplatform import Source, resolve

def memory(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

folder, reader = sys.argv[1:]
source = resolve(Source, {"use": "file", "path": folder}).build()
options = pyarrow.csv.ReadOptions(block_size=1 << 26, use_threads=False)
before, started = memory("VmRSS"), time.process_time()
source.load() if reader == "ours" else pyarrow.csv.read_csv(folder + "/rna.csv", options)
print(time.process_time() - started, memory("VmHWM") - before)
"""


def wide(_: Path) -> None:
    """1,000 samples of 60,000 genes with their classes. Each reading has a process of its own."""
    rng = np.random.default_rng(0)
    values = rng.random((1000, 60_000)).round(4)
    ids, genes = [f"s{x}" for x in range(1000)], [f"g{x}" for x in range(60_000)]

    def measured(folder: str, reader: str) -> list[float]:
        command = [sys.executable, "-c", _MEASURE, folder, reader]
        return list(map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split()))

    def row(side: str, matrix: np.ndarray, down: list[str], across: list[str]) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            labels = pa.table({"id": ids, "label": rng.integers(3, size=len(ids))})
            pa.csv.write_csv(labels, f"{folder}/labels.csv")
            pa.csv.write_csv(pa.table([down, *matrix.T], ["id", *across]), f"{folder}/rna.csv")
            (theirs, their_peak), (ours, peak) = (measured(folder, x) for x in ("arrow", "ours"))
        figures = (theirs, ours, ours / theirs, their_peak / values.nbytes, peak / values.nbytes)
        return [side, *(f"{figure:.2f}" for figure in figures)]

    header = ["Samples in", "Arrow, CPU s", "Reader, CPU s", "Ratio", "Arrow's memory", "Reader's"]
    table(header, starmap(row, [("rows", values, ids, genes), ("columns", values.T, genes, ids)]))


def start_up(_: Path) -> None:
    def seconds(*command: str | Path) -> float:
        return best(lambda: subprocess.run(command, check=True, capture_output=True), 7)

    def row(kind: str, path: Path, _: object) -> list[str]:
        theirs = seconds(sys.executable, "-c", f"import {LIBRARIES[kind]}")
        ours = seconds(MVP, "inspect", path)
        return [kind, LIBRARIES[kind], *(f"{x:.2f}" for x in (theirs, ours, ours / theirs))]

    print(f"`mvp --help`: {seconds(MVP, '--help'):.2f} s\n")
    header = ["Format", "Library", "Its import, s", "`mvp inspect`, s", "Ratio"]
    table(header, starmap(row, files(500, 64)))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(__doc__, {"formats": formats, "wide": wide, "start-up": start_up})
