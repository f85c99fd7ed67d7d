"""The variables of a MATLAB file: cells as lists, structs as dicts, axes of length 1 dropped."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import matlab

from mvplatform import UserError
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.data import check_bytes, check_shape, natural

_HDF5 = 2
_CELL_BYTES = {"sparse": 0, "logical": 0, "cell": 256, "struct": 256, "double": 8, "single": 4}
_MAX_HDF5_NODES = 1_000_000


def read_mat(path: Path) -> dict[str, Any]:
    with parsing(path, "a MATLAB file"), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # About MATLAB objects, which are never data here.
        if matlab.matfile_version(file)[0] == _HDF5:
            variables = _read_hdf5(path)
        else:
            declared = (
                check_shape(f"`{name}`", shape, _CELL_BYTES.get(kind, 1))
                for name, shape, kind in matlab.whosmat(file)
            )
            check_bytes("Its variables", sum(declared))
            variables = matlab.loadmat(file, simplify_cells=True)
        return {name: _plain(name, x) for name, x in variables.items() if not name.startswith("__")}


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(name, item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel(order="F"))
    if isinstance(value, list):
        return [_plain(name, item) for item in value]
    if sparse.issparse(value):
        check_shape(f"`{name}`", value.shape, 0)
        value = sparse.csc_array(value)
        value.check_format()  # An index out of range would crash the first product.
    return value


def _read_hdf5(path: Path) -> dict[str, Any]:
    import h5py
    import pymatreader

    with h5py.File(path) as file:
        _check_hdf5(file)
    return _sorted(pymatreader.read_mat(path, ignore_fields=["#subsystem#"]))


def _sorted(value: Any) -> Any:
    """HDF5 keeps no order of variables, and pymatreader's changes from run to run."""
    if not isinstance(value, dict):
        return value
    return {name: _sorted(value[name]) for name in sorted(value, key=natural)}


def _check_hdf5(file: Any) -> None:
    """Add up what reading would allocate, following references as the reader does."""
    import h5py

    waiting, total, nodes = [(file, 0)], 0, 0
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, h5py.Group):
            names = [name for name in node if not name.startswith("#")]
            elsewhere = any(isinstance(node.get(x, getlink=True), h5py.ExternalLink) for x in names)
            children, count = (node[name] for name in names), len(names)
        else:
            elsewhere = bool(node.external or node.is_virtual)
            total += check_shape(f"`{node.name[1:]}`", node.shape[::-1], node.dtype.itemsize)
            count = node.size if h5py.check_ref_dtype(node.dtype) else 0
            children = (file[cell] for dataset in [node][:count] for cell in dataset[()].flat)
        if elsewhere:
            raise UserError("It refers to data in other files, which is not read.")
        check_bytes("Its variables", total)
        nodes += count
        if nodes > _MAX_HDF5_NODES or depth > 32:
            raise UserError(
                f"Its cells nest over 32 deep, or have over {_MAX_HDF5_NODES:,} entries."
            )
        waiting.extend((child, depth + 1) for child in children)
