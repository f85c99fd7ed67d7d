"""`mvp run`: its folder, resuming, folds and leaks."""

import json
import shutil
from dataclasses import replace

import filelock
import numpy as np
import pandas as pd
import pytest

import mvplatform
from mvplatform import Metric, Outcome, resolve
from mvplatform.builtin.splitters.fold_format import read_folds
from mvplatform.testing import toy_data

RECIPE = """
corruptors: [{use: missing_views, rate: 0.3}, missing_labels]
model: {use: network, width: 16, graph: knn_graph, train: {epochs: 12, lr: 0.02}}
"""


@pytest.fixture
def data(folder, save_npz):
    (folder / "r.yaml").write_text(RECIPE + "views: {use: file, path: data.npz}")
    save_npz(data := toy_data(missing=0))
    return data


def result(path="out"):
    with open(f"{path}/result.json") as file:  # noqa: PTH123
        return json.load(file)


def test_the_folder_is_the_record(mvp, data, folder):
    shown = mvp("run", "r.yaml", "--seeds", "0,1").stdout
    (out,) = folder.glob("runs/r-*")
    summary = result(out)
    ap = summary["metrics"]["ap"]
    assert ap["mean"] == pytest.approx(np.mean(ap["values"])) and ap["std"] == pytest.approx(
        np.std(ap["values"], ddof=1)
    )
    assert (
        f"{ap['mean']:.4f}" in shown and "missing cells 30.0%" in shown and "given labels" in shown
    )
    assert ap["mean"] > summary["prior"]["ap"]["mean"]
    assert (summary["transductive"], summary["selected_by"]) == (False, "validation ap")
    table = pd.read_csv(out / "seed-1/predictions.csv", index_col="id")
    outcome = Outcome(table.to_numpy(np.float32), data.labels.take(table.index.to_numpy()))
    assert resolve(Metric, "ap").build().measure(outcome) == pytest.approx(ap["values"][1])
    assert sorted(p.name for p in (out / "seed-0/model").iterdir()) == [
        "model.json",
        "tensors.safetensors",
    ]
    per_label = pd.read_csv(out / "seed-1/per_label.csv")
    hits = ((table.to_numpy() > 0.5) & outcome.truth.values).sum(0)
    assert per_label["recall"].to_numpy() == pytest.approx(hits / outcome.truth.values.sum(0))

    mvp("run", out / "recipe.yaml", "--out", "again")
    for name in ("seed-0/predictions.csv", "seed-1/model/tensors.safetensors"):
        assert (folder / "again" / name).read_bytes() == (out / name).read_bytes()


def test_resuming_runs_only_new_seeds_of_the_same_identity(mvp, data, folder, save_npz):
    mvp("run", "r.yaml", "--out", "out")
    written = (folder / "out/seed-0/predictions.csv").stat().st_mtime_ns
    (folder / "out/.partial-seed-1").mkdir()
    (folder / "r.yaml").write_text(
        "\n".join(reversed((folder / "r.yaml").read_text().splitlines()))
    )
    mvp("run", "r.yaml", "--out", "out", "--seeds", "0,1", "--device", "cpu")
    assert (folder / "out/seed-0/predictions.csv").stat().st_mtime_ns == written
    assert result()["seeds"] == [0, 1] and not list(folder.glob("out/.partial*"))

    refusal = mvp("run", "r.yaml", "--out", "out", "--set", "model.train.lr=0.1", status=2).stderr
    assert "model.train.lr was 0.02 and is now 0.1" in refusal
    data.views[0].values[0, 0] += 1
    save_npz(data)
    assert "data's fingerprint was" in mvp("run", "r.yaml", "--out", "out", status=2).stderr
    assert result()["seeds"] == [0, 1]


def test_a_folder_in_use_or_of_other_files_is_refused(mvp, data, folder):
    assert "already holds other files" in mvp("run", "r.yaml", "--out", ".", status=2).stderr
    (folder / "out").mkdir()
    with filelock.FileLock(folder / "out/.lock"):
        assert "in use" in mvp("run", "r.yaml", "--out", "out", status=2).stderr


@pytest.mark.slow
def test_a_moved_working_folder_still_works(mvp, spawn, data, folder, monkeypatch):
    (first := folder / "first").mkdir()
    for name in ("r.yaml", "data.npz"):
        shutil.move(name, first)
    monkeypatch.chdir(first)
    mvp("run", "r.yaml", "--out", "out")
    monkeypatch.chdir(first.rename(folder / "second"))
    assert spawn("run", "out/recipe.yaml", "--out", "out", "--seeds", "0,1").wait() == 0
    assert "network" in mvp("compare", "out").stdout
    mvp("predict", "out", "data.npz", "--out", "scores.csv")
    assert result()["seeds"] == [0, 1] and not first.exists()
    # Each seed's model, and the parent run's.
    assert len(list(folder.glob("second/mlruns/*/artifacts/model/MLmodel"))) == 3


@pytest.mark.parametrize("transductive", ["false", "true"])
@pytest.mark.parametrize("model", ["network", "dmhnf"])
def test_hidden_values_and_test_labels_change_nothing(
    mvp, data, folder, save_npz, model, transductive
):
    mvp("run", "r.yaml", "--export-folds", "folds.mat")
    (fold,) = read_folds(folder / "folds.mat", len(data), len(data.views), 4)
    views = [
        replace(v, values=np.where(fold.present[:, [n]], v.values, 1e9))
        for n, v in enumerate(data.views)
    ]
    values = np.where(fold.known, data.labels.values, True)
    values[fold.test] = values[fold.test[::-1]]
    save_npz(replace(data, views=views, labels=replace(data.labels, values=values)), "wrecked.npz")
    options = [
        "--folds=folds.mat",
        f"--set=model.use={model}",
        "--set=model.train.epochs=8",
        f"--set=transductive={transductive}",
    ]
    for name in ("data", "wrecked"):
        mvp("run", "r.yaml", "--data", f"{name}.npz", "--out", name, *options)
    for name in ("predictions.csv", "model/tensors.safetensors"):
        assert (folder / "data/seed-0" / name).read_bytes() == (
            folder / "wrecked/seed-0" / name
        ).read_bytes()
    assert result("data")["metrics"] != result("wrecked")["metrics"]
    assert result("data")["transductive"] == (transductive == "true")


def test_exported_folds_repeat_the_run_noise_included(mvp, data, folder):
    noisy = ["--seeds=0,1", "--set=corruptors=[missing_views, label_noise, missing_labels]"]
    mvp("run", "r.yaml", *noisy, "--export-folds", "folds.mat")
    mvp("run", "r.yaml", *noisy, "--out", "drawn")
    mvp("run", "r.yaml", "--seeds=0,1", "--no-corruptors", "--folds", "folds.mat", "--out", "read")
    assert result("read")["metrics"] == result("drawn")["metrics"]
    assert result("read")["masks"] == result("drawn")["masks"]
    mvp(
        "run", "r.yaml", "--set=corruptors=[missing_views]", "--folds", "folds.mat", "--out", "part"
    )
    assert list(result("part")["rates"]) == ["missing_views"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--folds folds.mat --seeds 1", "Seed 1 has no fold"),
        ("--folds folds.mat --data yeast", "2417"),
        ("--folds folds.mat --set select_views=[0]", "36 of 120 rows with no selected view"),
        ("--folds nowhere.mat", "nowhere.mat"),
        ("--data nowhere.mat", "nowhere.mat"),
        ("--set corruptors.missing_views.rate=0.7", "highest possible rate is 0.666"),
        ("--set select_views=[3]", "no view 3"),
        ("--set task=classification", "needs one class a sample"),
        ("--set split={train: 0.9, validation: 0.1}", "no test rows"),
        ("--device cuda:99", "no device 'cuda:99'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(mvp, data, folder, options, cause):
    mvp("run", "r.yaml", "--export-folds", "folds.mat")
    arguments = [f"--{option.strip().replace(' ', '=', 1)}" for option in options.split("--")[1:]]
    assert cause in mvp("run", "r.yaml", *arguments, status=2).stderr.replace("2,417", "2417")
    assert not (folder / "runs").exists()


def test_rows_without_labels_only_train():
    data = toy_data()
    known = np.broadcast_to(np.arange(120)[:, None] >= 40, (120, 4))
    data = replace(data, labels=replace(data.labels, known=known))
    rows = mvplatform.plan_for({"model": "prior"}, data=data).rows(0)
    assert (len(rows.train), len(rows.validation), len(rows.test)) == (96, 12, 12)
    assert min(*rows.validation.ids, *rows.test.ids) >= 40


def test_python_writes_nothing_unless_asked(folder):
    first = mvplatform.run("quickstart", set={"model": "prior"})
    assert not list(folder.iterdir())
    assert mvplatform.run("quickstart", set={"model": "prior"}, out="out").metrics == first.metrics
    assert [path.name for path in folder.iterdir()] == ["out"]


def test_a_command_reports_the_seeds_that_it_asked_for_and_mends_the_folder(data, folder):
    both = mvplatform.run("r.yaml", seeds=[0, 1], out="out").metrics["ap"]["values"]
    (folder / "out/result.json").write_text("")
    assert mvplatform.run("r.yaml", seeds=[1], out="out").metrics["ap"]["values"] == both[1:]
    assert result()["metrics"]["ap"]["values"] == both
    (folder / "out/seed-0/result.json").unlink()
    assert mvplatform.run("r.yaml", seeds=[0], out="out").metrics["ap"]["values"] == both[:1]


def test_folds_of_selected_views_fit_their_recipe(mvp, data):
    options = ["run", "r.yaml", "--set=select_views=[2, 0]"]
    mvp(*options, "--export-folds=folds.mat")
    mvp(*options, "--out=drawn")
    mvp(*options, "--out=read", "--folds=folds.mat")
    assert result("drawn")["metrics"] == result("read")["metrics"]


def test_the_advice_on_blanks_keeps_the_models_own_transforms(mvp, data, save_npz):
    data.views[0].values[3, 1] = np.nan
    save_npz(data)
    advice = mvp("run", "r.yaml", "--set=model=dmhnf", status=2).stderr.split("--set ")[1]
    assert advice.startswith("'transforms=[impute, standardize, {")
    mvp("check", "r.yaml", "--set", advice.strip("'\n"))
    member = "{use: network, transforms: [impute], train: {epochs: 1}}"
    mvp("run", "r.yaml", f"--set=model={{use: ensemble, members: [prior, {member}]}}")
