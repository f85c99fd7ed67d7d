"""The arrays of an .npz file. Nothing is unpickled."""

import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from mvplatform import UserError
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.data import check_bytes, check_members, check_shape


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with parsing(path, "an .npz file"), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        check_members(len(members))
        check_bytes("Its arrays", sum(_declared_bytes(archive, member) for member in members))
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)


def _declared_bytes(archive: zipfile.ZipFile, member: str) -> int:
    name = f"`{member.removesuffix('.npy')}`"
    with archive.open(member) as file:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, kind = read_header(file)
    if kind.hasobject:
        raise UserError(
            f"{name} is an object array, which only unpickling could read, and that can run code. "
            "Save each view as its own array of numbers, and class names with `.astype(str)`."
        )
    if kind.kind not in "biufSU":
        raise UserError(f"{name} holds {kind}, which is neither real numbers nor text.")
    return check_shape(name, shape, max(1, kind.itemsize))
