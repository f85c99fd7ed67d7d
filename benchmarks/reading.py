"""Reading speed, as ratios to the libraries underneath: python benchmarks/reading.py [TABLE].

The values are generated, as only their number matters. Times are the best of several runs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pymatreader
import scipy.io

from mvplatform.data.cells import refuse_infinite
from mvplatform.data.dataset import Dataset
from mvplatform.data.files import read_data

MVP = Path(sys.executable).with_name("mvp")


def best(action: Callable[[], object], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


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
    table = pa.table({"id": np.random.default_rng(0).permutation(len(values)), **columns})
    if kind == "Parquet":
        pa.parquet.write_table(table, path := folder / "view.parquet")
        return folder, lambda: pa.parquet.ParquetFile(path).read()
    pa.csv.write_csv(table, path := folder / "view.csv")
    options = pa.csv.ReadOptions(block_size=1 << 26, use_threads=False)  # As the reader's.
    return folder, lambda: pa.csv.read_csv(path, options)


def files(kinds: list[str], shape: tuple[int, int]) -> Iterator[tuple[str, Path, Callable]]:
    values = np.random.default_rng(0).random(shape, np.float32).round(4)
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            yield kind, *write(kind, values, Path(folder))


def passes(data: Dataset) -> str:
    refuse_infinite(data.views[0], data.ids)
    return replace(data).fingerprint


def formats(kinds: list[str], rows: int, runs: int) -> None:
    print("| Format | Library call, s | Reader, s | Ratio | Fingerprint and cells, s |")
    print("|---|---|---|---|---|")
    for kind, path, library in files(kinds, (rows, 4096)):
        theirs, ours = best(library, runs), best(lambda path=path: read_data(path), runs)
        data = read_data(path)
        checks = best(lambda data=data: passes(data), runs)
        print(f"| {kind} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} | {checks:.2f} |")


def start_up(kinds: list[str], runs: int) -> None:
    def seconds(*command: object) -> float:
        arguments = list(map(str, command))
        return best(lambda: subprocess.run(arguments, check=True, capture_output=True), 3 * runs)

    libraries = {"mat": "scipy.io", "mat 7.3": "pymatreader, h5py", "CSV": "pyarrow.csv"}
    libraries |= {"Parquet": "pyarrow.parquet", "npz": "numpy", "LEAR": "numpy"}
    print(f"`mvp --help`: {seconds(MVP, '--help'):.2f} s\n")
    print("| Format | Library | Its import, s | `mvp inspect`, s | Ratio |\n|---|---|---|---|---|")
    for kind, path, _ in files(kinds, (500, 64)):
        theirs = seconds(sys.executable, "-c", f"import {libraries[kind]}")
        ours = seconds(MVP, "inspect", path)
        print(f"| {kind} | {libraries[kind]} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["formats", "start-up"])
    parser.add_argument(
        "--formats", nargs="+", default=["npz", "mat", "mat 7.3", "LEAR", "Parquet", "CSV"]
    )
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.table != "start-up":
        formats(arguments.formats, arguments.rows, arguments.runs)
    if arguments.table != "formats":
        start_up(arguments.formats, arguments.runs)
