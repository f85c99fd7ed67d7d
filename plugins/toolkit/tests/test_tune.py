import csv
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

import mvplatform
from mvplatform.testing import toy_data

pytest.importorskip("optuna")
LR = "model.train.lr=1e-3..0.3"


def trials(folder):
    with Path(folder, "trials.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_rate_that_every_stage_overrides_is_not_searched(recipe, mvp):
    stages = "model.train.stages=[{name: a, lr: 0.1}, {name: b, lr: 0.01}]"
    mvp("tune", recipe(), "--set", stages, "--trials", 1, "--out", "out")
    searched = {key for key in trials("out")[0] if key.endswith(".lr")}
    assert searched == {"model.train.stages.a.lr", "model.train.stages.b.lr"}


def test_the_best_recipe_is_written_and_tested_once(recipe, mvp, folder):
    tiny = recipe(seeds=[0, 1])
    command = "tune", tiny, "--set", "model.train.lr=1e-4", "--search", LR, "--trials", 4
    mvp(*command)
    (out,) = folder.glob("runs/tiny-tune-*")
    best = max(trials(out), key=lambda row: float(row["validation_ap"]))
    written = yaml.safe_load((out / "recipe.yaml").read_text())
    assert written["model"]["train"]["lr"] == float(best["model.train.lr"])
    assert written["seeds"] == [0, 1]
    (tested,) = out.rglob("predictions.csv")
    summary = json.loads((out / f"test-of-trial-{best['trial']}/result.json").read_text())
    assert summary["validation"]["ap"]["values"] == [float(best["validation_ap"])]
    assert mvplatform.run(out / "recipe.yaml", seeds=[0]).metrics == summary["metrics"]
    before = tested.stat().st_mtime_ns
    assert "Trial" not in mvp(*command).stderr
    assert tested.stat().st_mtime_ns == before


def test_test_rows_do_not_steer_the_search(recipe, mvp):
    data = toy_data()
    test = mvplatform.plan_for({"model": "prior"}, data=data).rows(0).test.ids
    flipped = data.labels.values ^ np.isin(data.ids, test)[:, None]
    views = [replace(v, values=v.values + 99 * np.isin(v.rows, test)[:, None]) for v in data.views]
    spoilt = replace(data, views=tuple(views), labels=replace(data.labels, values=flipped))
    for name, rows in (("clean", data), ("spoilt", spoilt)):
        mvp("tune", recipe(name, rows), "--trials", 3, "--no-test", "--out", name)
    assert trials("clean") == trials("spoilt")
    assert "model.dropout" in trials("clean")[0]
    assert not list(Path("clean").rglob("result.json"))


def test_a_resumed_search_is_the_uninterrupted_one(recipe, mvp):
    command = "tune", recipe(), "--search", LR, "--no-test", "--trials"
    mvp(*command, 13, "--out", "whole")
    mvp(*command, 5, "--out", "parts")
    assert "Trial 4" not in mvp(*command, 13, "--out", "parts").stderr
    assert trials("parts") == trials("whole")
    message = mvp(*command, 13, "--out", "parts", "--set", "model.width=9", status=2).stderr
    assert "model.width was 8 and is now 9" in message


@pytest.mark.slow
def test_a_killed_search_resumes(recipe, mvp, spawn, folder):
    command = "tune", recipe(), "--no-test", "--out", "out", "--trials"
    process = spawn(*command, 10_000)
    while not (folder / "out/tune.json").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    done = len(json.loads((folder / "out/tune.json").read_text())["trials"])
    assert mvp(*command, done + 1).stderr.count("Trial ") == 1


def test_choices_are_yaml_and_are_not_tried_twice(recipe, mvp):
    mvp("tune", recipe(), "--search", "model.hidden=[4],[6, 5]", "--no-test", "--out", "out")
    assert sorted(row["model.hidden"] for row in trials("out")) == ["", "[4]", "[6, 5]"]


def test_a_failed_trial_stops_no_other(recipe, mvp):
    search = "--search", "model.train.lr=1e30,0.05"
    mvp("tune", recipe(), *search, "--no-test", "--out", "out")
    errors = {row["model.train.lr"]: row["error"] for row in trials("out")}
    assert errors["1e30"] and not errors["0.05"]
    failing = "--set", "model.train.lr=1e30", "--trials", 1
    assert "Every trial failed" in mvp("tune", "tiny", *failing, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--set", "model.losses=[reconstruction]", "--set=task=clustering", "--set=clusters=2"],
            "Clustering cannot be tuned",
        ),
        (["--set", "split.validation=0"], "no validation rows"),
        (["--set", "model.use=prior"], "none of the settings that are tuned by default"),
        (["--search", "split.train=0.1..0.8"], "only settings under model and transforms"),
        (["--search", "model.dropuot=0..0.5"], "Did you mean 'dropout'"),
        (["--search", "model.dropout=0..2"], "less than 1"),
        (["--search", "model.dropout=0.5..0.1"], "from low to high"),
        (["--search", "model.dropout"], "KEY=LOW..HIGH"),
        (["--search", "model.hidden=[4,[5"], "KEY=LOW..HIGH"),
        (["--metric", "nmi"], "no metric 'nmi'"),
    ],
)
def test_mistakes_are_refused_before_any_trial(recipe, mvp, folder, arguments, message):
    assert message in mvp("tune", recipe(), *arguments, status=2).stderr
    assert not (folder / "runs").exists()


def test_without_optuna_it_says_what_to_install(mvp, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "plugins/toolkit[tune]" in mvp("tune", "quickstart", status=2).stderr
