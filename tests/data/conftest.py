"""Files in each format, and the two ways in which users read them."""

from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.io import savemat

from mvplatform import UserError
from mvplatform.builtin.datasets.file import File
from mvplatform.cli import cli
from mvplatform.data.schema import Schema, match


@pytest.fixture
def toy():
    """40 samples: views `a` and `b`, classes 1 to 3, and a matrix of four labels."""
    rng = np.random.default_rng(0)
    return SimpleNamespace(
        a=rng.normal(size=(40, 5)),
        b=rng.normal(size=(40, 7)),
        classes=np.arange(40) % 3 + 1,
        labels=(rng.random((40, 4)) < 0.4).astype(np.uint8),
    )


@pytest.fixture
def read():
    def read(path, like=None, **settings):
        source = File(File.Settings(path=str(path), **settings))
        if like is None:
            return source.load()
        return match(source.load_like(Schema.of(like)), Schema.of(like))

    return read


@pytest.fixture
def refusal(read):
    def refusal(path, **settings):
        with pytest.raises(UserError) as caught:
            read(path, **settings)
        return str(caught.value)

    return refusal


@pytest.fixture
def mvp():
    return lambda *arguments: CliRunner().invoke(cli, list(map(str, arguments)))


def _cells(value):
    if isinstance(value, dict):
        return {name: _cells(item) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    cell = np.empty((1, len(value)), object)
    for position, item in enumerate(value):
        cell[0, position] = _cells(item)
    return cell


@pytest.fixture
def mat(tmp_path):
    """Writes a version 5 file. A list becomes a cell."""

    def mat(file="data.mat", /, **variables):
        savemat(tmp_path / file, _cells(variables))
        return tmp_path / file

    return mat


def _write_hdf5(group, name, value):
    kind = "double"
    if isinstance(value, list):
        pool = group.file.require_group("#refs#")
        entries = [_write_hdf5(pool, f"{name}{at}", item).ref for at, item in enumerate(value)]
        node, kind = group.create_dataset(name, data=[entries], dtype=h5py.ref_dtype), "cell"
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=[[ord(x)] for x in value], dtype="u2"), "char"
    elif sparse.issparse(value):
        node, value = group.create_group(name), sparse.csc_array(value)
        node.update(data=value.data, ir=value.indices, jc=value.indptr)
        node.attrs["MATLAB_sparse"] = value.shape[0]
    else:
        node = group.create_dataset(name, data=np.atleast_2d(value).T)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


@pytest.fixture
def mat73(tmp_path):
    """Writes a version 7.3 file, which is HDF5 behind a MATLAB header."""

    def mat73(**variables):
        path = tmp_path / "data73.mat"
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                _write_hdf5(file, name, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
        return path

    return mat73


@pytest.fixture
def npz(tmp_path):
    def npz(*arrays, **named):
        np.savez(tmp_path / "data.npz", *arrays, **named)
        return tmp_path / "data.npz"

    return npz


@pytest.fixture
def tables(tmp_path_factory):
    """Writes a new folder of CSV files, from text or bytes."""

    def tables(**files):
        folder = tmp_path_factory.mktemp("tables")
        for name, text in files.items():
            path = folder / (name if "." in name else f"{name}.csv")
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    return tables


@pytest.fixture
def lear():
    """Writes the LEAR files of a set with 6 training and 3 test rows, and returns their values."""

    def lear(folder, name="toy"):
        rng = np.random.default_rng(0)
        kinds = {"DenseHue": "hvecs", "DenseSift": "hvecs", "Gist": "fvec", "annot": "hvecs"}
        kinds |= dict.fromkeys(["Hsv", "Rgb", "Lab"], "hvecs32")
        folder.mkdir(parents=True, exist_ok=True)
        written = {}
        for width, (view, suffix) in enumerate(kinds.items(), 1):
            values = rng.integers(0, 2 if view == "annot" else 60000, (9, width))
            values = written[view] = values.astype("<f4") / 7 if suffix == "fvec" else values
            length = "<u2" if suffix == "hvecs" else "<u4"
            cells = values.view(length) if suffix == "fvec" else values.astype(length)
            rows = np.insert(cells, 0, width, axis=1)
            rows[:6].tofile(folder / f"{name}_train_{view}.{suffix}")
            rows[6:].tofile(folder / f"{name}_test_{view}.{suffix}")
        (folder / f"{name}_dictionary.txt").write_text("sky\nsun\nsea\ncity\n")
        return written

    return lear
