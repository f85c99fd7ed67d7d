"""Seeded fuzzing: every input gives a sound data set or a `UserError`, and nothing else."""

import json
import os
from contextlib import suppress

import numpy as np
import pytest
from scipy import sparse

from mvplatform import UserError
from mvplatform.cli.data_report import report
from mvplatform.data.arrays import from_arrays
from mvplatform.data.summary import summarise

ROUNDS = int(os.environ.get("MVP_FUZZ_ROUNDS", "300"))
NAMES = ["X", "X1", "X2", "Y", "label", "labels", "data", "ind", "mask", "idx", "id", "features"]
NAMES += ["class_names", "train", "p", "q"]
pytestmark = pytest.mark.filterwarnings("error")


def pick(rng, items):
    return items[rng.integers(len(items))]


def try_reading(read, path, **settings):
    """Whether the file was read."""
    with suppress(UserError):
        data = read(path, **settings)
        assert data.present.any(1).all() and len(set(data.ids.tolist())) == len(data)
        for view in data.views:
            assert view.values.shape[0] == len(view.rows) and (np.diff(view.rows) > 0).all()
        assert data.labels is None or data.labels.values.shape == (
            len(data),
            len(data.labels.names),
        )
        summary = summarise(data)
        assert report(summary) and json.dumps(summary)
        return True
    return False


def mutated(rng, content, alphabet):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(content) + 1)
        stop = start + pick(rng, [0, 1, 1, 2, 6, len(content)])
        content[start:stop] = b"".join(pick(rng, alphabet) for _ in range(rng.integers(3)))
    return bytes(content)


def variable(rng, nested):
    shape = [12 if rng.random() < 0.9 else pick(rng, [0, 1, 11]), pick(rng, [1, 1, 2, 2, 3, 5, 12])]
    shape = pick(rng, [shape, shape, shape[::-1], shape[:1], [*shape, 2]])
    makers = [
        lambda: rng.normal(size=shape),
        lambda: rng.normal(size=shape) * pick(rng, [0, np.nan, np.inf, 1j, 1e30]),
        lambda: rng.integers(pick(rng, [-1, 0]), pick(rng, [2, 4]), shape),
        lambda: np.where(rng.random(shape) < 0.3, np.nan, rng.integers(0, 2, shape)),
        lambda: rng.random(shape) < 0.5,
        lambda: rng.choice(["a", "b", ""], shape),
        lambda: rng.permutation(12) + 1,
        lambda: np.array(3),
    ]
    if nested:
        makers += [
            lambda: sparse.csc_array(rng.integers(0, 2, [*shape, 1][:2]).astype(float)),
            lambda: {pick(rng, NAMES): variable(rng, nested - 1) for _ in range(2)},
            *[lambda: [variable(rng, nested - 1) for _ in range(rng.integers(4))]] * 2,
        ]
    return pick(rng, makers)()


@pytest.mark.parametrize("form", ["mat", "npz"])
def test_layout_inference(form, read, request):
    rng, write = np.random.default_rng(0), request.getfixturevalue(form)
    model = from_arrays({"X1": np.ones((2, 2)), "X2": np.ones((2, 1))})
    readable = 0
    for _ in range(ROUNDS):
        names = [pick(rng, NAMES) for _ in range(rng.integers(1, 5))]
        path = write(**{name: variable(rng, 2 if form == "mat" else 0) for name in names})
        chosen = [pick(rng, names), "+".join(names[:2]), "none"]
        settings = {"views": pick(rng, chosen), "labels": pick(rng, chosen), "like": model}
        settings |= {"present": pick(rng, chosen), "samples": "columns", "label_kind": "multilabel"}
        readable += try_reading(read, path)
        try_reading(read, path, **{key: x for key, x in settings.items() if rng.random() < 0.3})
    assert ROUNDS / 20 < readable < ROUNDS


def test_lear_binaries(lear, read, tmp_path):
    rng = np.random.default_rng(0)
    lear(tmp_path)
    paths, readable = sorted(tmp_path.iterdir()), 0
    for _ in range(ROUNDS):
        path = pick(rng, paths)
        content = path.read_bytes()
        path.write_bytes(mutated(rng, content, [b"\0", b"\1", b"\xff", b"\xff\x7f"]))
        readable += try_reading(read, tmp_path)
        path.write_bytes(content)
    assert 0 < readable < ROUNDS


def test_tables(tables, read):
    rng = np.random.default_rng(0)
    alphabet = [*(bytes([x]) for x in b',;\n\r"\t 01.-a[]\0\xe9'), b"id", b"inf", b"NA"]
    folder = tables(
        a="id,x,city\n1,1.5,Rome\n2,,Oslo\n3,4,Rome\n",
        b="id;z\n3;1,5\n1;2\n",
        labels="id,tags\n1,a;b\n2,b\n3,\n",
    )
    model, paths, readable = read(folder), sorted(folder.iterdir()), 0
    settings = {"like": model, "id": "none", "header": 2, "label_columns": "tags", "text": "x"}
    settings |= {"samples": "columns", "groups": "city", "drop": "z*", "label_kind": "numbers"}
    for _ in range(ROUNDS):
        path = pick(rng, paths)
        content = path.read_bytes()
        path.write_bytes(mutated(rng, content, alphabet))
        chosen = {key: value for key, value in settings.items() if rng.random() < 0.1}
        readable += try_reading(read, folder, **chosen)
        path.write_bytes(content)
    assert 0 < readable < ROUNDS
