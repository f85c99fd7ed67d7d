"""Checks of the components that load, corrupt and divide data."""

import copy
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import SkipTest

import numpy as np

from mvplatform import Dataset, Schema, Source, UserError, resolve
from mvplatform.data.schema import match
from mvplatform.evaluation.protocol import Protocol
from mvplatform.testing.subject import Subject, require


def loads_consistent_data(subject: Subject) -> None:
    source = subject.spec.build()
    _require_consistent(source.load(), source.load())


def reads_consistent_data(subject: Subject) -> None:
    """`host={"path": FILE}` names a small file of the format."""
    path = _example_file(subject)
    reader = subject.spec.build()
    require(reader.takes(path), f"it does not take {path.name}")
    others = (Path(f"data{suffix}") for suffix in (".unknown", ""))
    require(not any(map(reader.takes, others)), "it takes paths of any name")
    _require_consistent(data := reader.read(path), reader.read(path))
    again = match(reader.read(path, Schema.of(data)), Schema.of(data)).without_labels()
    order = again.positions(data.ids)
    same = again.take(order).fingerprint == data.without_labels().fingerprint
    require(same, "the same file gives other rows when it is read for a saved model")


def refuses_a_damaged_file(subject: Subject) -> None:
    """With a `UserError`, so that the user gets one message and no traceback."""
    if (path := _example_file(subject)).is_dir():
        raise SkipTest("its format is a folder")
    with tempfile.TemporaryDirectory() as folder:
        for content in (b"", bytes(range(255, 0, -1))):
            (damaged := Path(folder, path.name)).write_bytes(content)
            try:
                subject.spec.build().read(damaged)
            except UserError:
                continue
            except Exception as error:
                require(False, f"a damaged file raised {error!r}, not a UserError")
            require(False, "it read a damaged file")


def _example_file(subject: Subject) -> Path:
    require("path" in subject.host, 'name a file of its format: contract(..., host={"path": FILE})')
    return Path(subject.host["path"])


def _require_consistent(data: Dataset, again: Dataset) -> None:
    require(len(np.unique(data.ids)) == len(data), "its ids repeat")
    for view in data.views:
        require(view.values.shape[0] == len(view.rows), f"{view.name} has other values than rows")
        require((np.diff(view.rows) > 0).all(), f"the rows of {view.name} do not ascend")
    require(data.present.any(1).all(), "a row has no view")
    require(
        not data.labels or len(data.labels.values) == len(data), "labels and rows differ in number"
    )
    require(again.fingerprint == data.fingerprint, "two loads differ")


def corrupts_a_copy_by_its_seed(subject: Subject) -> None:
    data, corruptor = subject.data(missing=0), subject.spec.build()
    before = copy.deepcopy(data).fingerprint
    (first, report), (second, _) = (
        corruptor.apply(data, np.random.default_rng(0)) for _ in range(2)
    )
    require(replace(data).fingerprint == before, "it changed its input")
    require(replace(first).fingerprint == replace(second).fingerprint, "one seed gave two results")
    require(replace(first).fingerprint != before, "it changed nothing")
    require(report and all(isinstance(v, float) for v in report.values()), "it reports no rates")
    require(np.array_equal(first.ids, data.ids), "it dropped or reordered rows")
    require(first.present.any(1).all(), "it left a row with no view")


def keeps_held_out_rows_apart(subject: Subject) -> None:
    """With unlabelled rows, and with groups of three rows."""
    data = subject.data()
    assert data.labels
    labelled = np.arange(len(data)) % 10 > 0
    labels = replace(data.labels, known=data.labels.known & labelled[:, None])
    data = replace(data, labels=labels, groups=np.random.default_rng(0).permutation(len(data)) // 3)
    splitter = subject.spec.build()
    splitter.prepare(data, Schema.of(data), resolve(Source, {"use": "file", "path": "."}).build())
    try:
        first, second = (Protocol(data, splitter, {}, 0, True).divisions for _ in range(2))
    except UserError as error:
        raise AssertionError(str(error)) from None
    require(repr(first) == repr(second), "one seed gave two different results")
    for division in first:
        require(labelled[np.concatenate(division[1:])].all(), "a held-out row has no label")
