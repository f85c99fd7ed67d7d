"""Noise scores like noise, whatever in the files could give the labels away."""

import numpy as np
import pandas as pd
import pytest

import mvplatform

RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(120, 5)), columns=list("abcde")).rename_axis("id")
CLASSES = pd.DataFrame({"kind": np.repeat([0, 1], 60)}).rename_axis("id")
TICKS = pd.DataFrame(np.where(RNG.random((120, 4)) < 0.5, "1", ""), columns=list("pqrs"))
VISITS = NOISE.iloc[np.arange(120) // 4].reset_index(drop=True) + NOISE / 100
CASES = {
    "a sorted id": ({"a": NOISE.assign(label=CLASSES.kind).rename_axis("sample_id")}, {}),
    "a row counter": ({"a": NOISE.assign(label=CLASSES.kind).rename_axis(None)}, {}),
    "labels in a view": ({"a": NOISE.join(CLASSES), "labels": CLASSES}, {}),
    "a copy of the labels": ({"a": NOISE, "labels": CLASSES, "labels - Copy": CLASSES}, {}),
    "visits": (
        {"a": VISITS.rename_axis("id"), "labels": CLASSES.assign(patient=np.arange(120) // 4)},
        {"views.groups": "patient"},
    ),
}


def scores(recipe, data, tmp_path, **settings):
    result = mvplatform.run(recipe, data=data, set=settings, refit=False, out=tmp_path / "run")
    return {name: metric["mean"] for name, metric in result.summary["metrics"].items()}


@pytest.mark.parametrize("case", CASES)
def test_tables(case, tables, tmp_path):
    frames, settings = CASES[case]
    folder = tables(**{name: frame.to_csv() for name, frame in frames.items()})
    assert scores("auto_classification", folder, tmp_path, **settings)["acc"] < 0.7


def test_a_run_warns_as_inspect_does(tables, mvp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = {"a": NOISE.assign(ward=CLASSES.kind + 7), "labels": CLASSES, "labels_old": CLASSES}
    folder = tables(**{name: frame.to_csv() for name, frame in frames.items()})
    warnings = mvp("inspect", folder).stderr.splitlines()
    run = mvp("run", "auto_classification", "--data", folder, "--export-folds", "folds.mat")
    assert len(warnings) == 2 and set(warnings) <= set(run.stderr.splitlines())


def test_arrays(npz, tmp_path):
    path = npz(a=NOISE.to_numpy(), labels=CLASSES.kind, y_true=CLASSES.kind)
    assert scores("auto_classification", path, tmp_path)["acc"] < 0.7


def test_ticks_and_positives_alone(tables, tmp_path):
    folder = tables(a=NOISE.to_csv(), labels=TICKS.rename_axis("id").to_csv())
    assert scores("auto_multilabel", folder, tmp_path)["one_minus_hl"] < 0.6
    with pytest.raises(mvplatform.UserError, match="Every known label is positive"):
        scores("auto_multilabel", folder, tmp_path / "again", **{"views.zero": "unknown"})


def test_one_class_alone_is_refused(tables):
    folder = tables(a="x,label\n" + "".join(f"{x}.5,{'ill' * (x % 2)}\n" for x in range(20)))
    with pytest.raises(mvplatform.UserError, match="only one class, 'ill'"):
        mvplatform.run("auto_classification", data=folder)
