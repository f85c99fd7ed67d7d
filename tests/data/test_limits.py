"""Small files that declare huge contents are refused before anything is allocated."""

import gzip
import struct
import subprocess
import sys
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
from scipy import sparse

CAPPED = """
import resource, sys
from pathlib import Path
from mvplatform import UserError
from mvplatform import Source, resolve
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
for path in sys.argv[1:]:
    try:
        resolve(Source, {"use": "file", "path": path}).build().load()
    except UserError as error:
        print(error)
"""


def tar_of(path, size, count=1, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("padding")
    member.size, member.type = size, kind
    path.write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) * count))
    return path


def npz_of(path, shape):
    with zipfile.ZipFile(path, "w") as archive, archive.open("a.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    return path


def resized(path, old, new):
    content = path.read_bytes().replace(struct.pack("<2i", *old), struct.pack("<2i", *new), 1)
    path.write_bytes(content)
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_declared_sizes_are_refused_within_caps_on_memory_and_time(toy, mat, mat73, tmp_path):
    with h5py.File(hdf5 := mat73(X=toy.a), "r+") as file:
        file.create_dataset("huge", (10**6, 10**6), "f8", chunks=True)
    thin = sparse.csc_array(toy.a)
    paths = [
        hdf5,
        npz_of(tmp_path / "huge.npz", (10**6, 10**6)),
        npz_of(tmp_path / "long.npz", (10**12, 0)),
        resized(mat("dense.mat", X=toy.a), (40, 5), (10**6, 10**6)),
        resized(mat("cell.mat", X=[toy.a] * 3), (1, 3), (10**4, 10**5)),
        resized(mat("sparse.mat", X=[thin, thin]), (40, 5), (2 * 10**9, 5)),
        tar_of(tmp_path / "expands.tgz", 4 << 30),
        tar_of(tmp_path / "many.tgz", 0, count=10_001),
        tar_of(tmp_path / "header.tgz", 4 << 30, kind=tarfile.GNUTYPE_LONGNAME),
    ]
    command = [sys.executable, "-c", CAPPED, *paths]
    single = {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=single)
    for path, message in zip(paths, result.stdout.splitlines(), strict=True):
        assert message.startswith(str(path)) and "the limit of" in message


def test_a_cell_that_holds_itself_is_refused(toy, mat73, refusal):
    with h5py.File(path := mat73(X=[toy.a, toy.b]), "r+") as file:
        file["X"][0, 0] = file["X"].ref
    assert "nest over 32 deep" in refusal(path)


def test_a_file_cannot_pull_in_another(toy, mat73, refusal, tmp_path):
    (tmp_path / "other").write_bytes(bytes(80))
    with h5py.File(path := mat73(X=toy.a), "r+") as file:
        file.create_dataset("more", (40, 2), "u1", external=str(tmp_path / "other"))
    assert "other files" in refusal(path)


def test_a_sparse_index_out_of_range_is_refused(mat73, refusal):
    with h5py.File(path := mat73(X=sparse.eye_array(9, 4)), "r+") as file:
        file["X/ir"][0] = 10**6
    assert "damaged" in refusal(path)
