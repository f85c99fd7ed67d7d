"""`mvp inspect`, and the exit code and message of a bad file."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def folder(tables):
    return tables(
        audio="id,tempo,fixed,genre\n1,5,1,pop\n2,5,1,pop\n3,,1,jazz\n",
        words="id,count\n1,3\n2,3\n4,0\n",
        labels="id,calm,loud\n1,1,0\n2,1,\n3,0,1\n",
    )


def test_json(folder, mvp):
    summary = json.loads(mvp("inspect", folder, "--json").stdout)
    assert summary["views"] == [
        {"name": "audio", "features": 3, "observed": 3},
        {"name": "words", "features": 1, "observed": 3},
    ]
    assert (summary["samples"], summary["labels"]) == (4, {"kind": "multilabel", "count": 2})
    assert (summary["overlap"], summary["duplicate_rows"]) == ([[3, 2], [2, 3]], 1)
    audio, labels = summary["view_details"]["audio"], summary["label_details"]
    assert (audio["constant_columns"], audio["blank_cells"]) == (["tempo", "fixed"], 1)
    assert audio["text_columns"] == {"genre": 2}
    assert (labels["positive"], labels["unknown"]) == ([2, 1], [1, 2])


def test_text_and_settings(folder, mvp):
    lines = [line.split() for line in mvp("inspect", folder).stdout.splitlines()]
    assert ["audio", "3", "3", "25.0%", "2", "1"] in lines and ["loud", "1", "2"] in lines
    result = mvp("inspect", folder, "--json", "--set", "views.labels=none")
    assert json.loads(result.stdout)["labels"] is None


def test_sparse_and_dense_views_are_described_alike(toy, mat, mvp):
    values = toy.labels * [1.0, 0, 2, 3]
    path = mat(X=[values, sparse.csc_array(values)], Y=toy.classes)
    dense, thin = json.loads(mvp("inspect", path, "--json").stdout)["view_details"].values()
    assert thin == dense | {"sparse": True}
    assert (dense["constant_columns"], dense["duplicate_rows"]) == (
        [1],
        40 - len(np.unique(values, axis=0)),
    )


@pytest.mark.parametrize("form", ["mat", "mat73", "npz"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: b"\n<!DOCTYPE html><html>Not found</html>", "web page"),
        (lambda content: b"", "empty"),
    ],
)
def test_a_bad_file_exits_with_2(form, change, cause, toy, mvp, request):
    path = request.getfixturevalue(form)(X1=toy.a, X2=toy.b)
    path.write_bytes(change(path.read_bytes()))
    result = mvp("inspect", path)
    assert result.exit_code == 2 and str(path) in result.stderr and cause in result.stderr


def test_object_arrays_are_not_unpickled(npz, mvp):
    result = mvp("inspect", npz(views=np.array([{"a": 1}], object)))
    assert result.exit_code == 2 and "data.npz: `views` is an object array" in result.stderr


def test_a_missing_file_exits_with_2(mvp, tmp_path):
    result = mvp("inspect", tmp_path / "absent.mat")
    assert result.exit_code == 2 and "absent.mat: There is no such file" in result.stderr


@pytest.mark.parametrize("form", ["mat", "tables"])
def test_only_the_formats_own_library_is_imported(form, folder, toy, mat):
    path, other = (folder, "scipy.io") if form == "tables" else (mat(X=toy.a), "pyarrow")
    script = "import sys, mvplatform.cli as c; c.cli(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "inspect", path]
    imported = set(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    )
    assert not imported & {"torch", "mlflow", "pandas", "h5py", "pooch", other}
