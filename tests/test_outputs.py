"""No command loses what a user made."""

import csv
import io
import json

import numpy as np
import pytest

import mvplatform
from mvplatform.records.csv_text import rows_csv, scores_csv

RECIPE = "views: {use: file, path: data}\nmodel: {use: network, width: 2, train: {epochs: 1}}\n"
COMMANDS = {
    "predict": ["predict", "m", "data", "--out"],
    "audit": ["audit", "r.yaml", "--parts=2", "--out"],
    "compare": ["compare", "m", "--out"],
    "export": ["run", "r.yaml", "--export-folds"],
}


@pytest.fixture(autouse=True)
def trained(folder):
    (folder / "data").mkdir()
    (folder / "data/a.csv").write_text("id,x\n" + "".join(f"{n},{n / 7}\n" for n in range(30)))
    (folder / "data/labels.csv").write_text("id,y\n" + "".join(f"{n},{n % 2}\n" for n in range(30)))
    (folder / "r.yaml").write_text(RECIPE)
    mvplatform.run("r.yaml", out="m")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_only_its_own_unchanged_output(name, mvp, folder):
    command, out = [*COMMANDS[name], "out.csv"], folder / "out.csv"
    mvp(*command)
    mvp(*command)
    out.write_bytes(edited := out.read_bytes() + b"a note of my own\n")
    assert "--force" in mvp(*command, status=2).stderr and out.read_bytes() == edited
    mvp(*command, "--force")
    assert out.read_bytes() != edited
    mvp(*COMMANDS["compare" if name == "predict" else "predict"], "out.csv", status=2)


def test_an_output_is_replaced_by_other_scores_after_its_folder_has_moved(mvp, folder):
    mvp("predict", "m", "data", "--out=here/scores.csv")
    (folder / "here").rename(folder / "there")
    (folder / "a.csv").write_text("id,x\n99,1\n")
    mvp("predict", "m", "a.csv", "--out=there/scores.csv")
    assert (folder / "there/scores.csv").read_text().splitlines()[1].startswith("99,")


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("predict", "data/labels.csv"),
        ("predict", "data/new.csv"),
        ("predict", "link.csv"),
        ("predict", "m/seed-0/model/model.json"),
        ("audit", "r.yaml"),
        ("audit", "data/a.csv"),
        ("compare", "m/result.json"),
        ("compare", "mlflow.db"),
        ("export", "r.yaml"),
        ("export", "data/a.csv"),
    ],
)
def test_an_input_is_never_replaced(name, target, mvp, folder):
    (folder / "link.csv").symlink_to("data/a.csv")
    before = contents(folder)
    assert "--force" not in mvp(*COMMANDS[name], target, "--force", status=2).stderr
    assert contents(folder) == before


def test_an_output_in_a_data_folder_is_no_view(mvp):
    mvp("predict", "m", "data/a.csv", "--out=data/scores.csv")
    mvp("compare", "m", "--out=data/table.csv")
    shown = mvp("inspect", "data", "--json")
    assert len(json.loads(shown.stdout)["views"]) == 1 and "scores.csv" in shown.output


@pytest.mark.parametrize("text", ['{"name": "mine", "cells": [], "trials": [1]}', "[1]", "notes"])
@pytest.mark.parametrize(
    ("marker", "command"),
    [
        ("run.json", ["run", "r.yaml"]),
        ("study.json", ["run", "r.yaml", "--set=grid={model.width: [2, 3]}"]),
        ("tune.json", ["tune", "r.yaml", "--force"]),
    ],
)
def test_a_folder_with_the_users_own_marker_is_untouched(marker, command, text, mvp, folder):
    (mine := folder / "mine").mkdir()
    (mine / marker).write_text(text)
    (mine / "recipe.yaml").write_text(RECIPE)
    before = contents(mine)
    assert marker in mvp(*command, "--out=mine", status=2).stderr
    assert contents(mine) == before


def test_an_edited_recipe_or_figure_needs_force(mvp, folder):
    tune = ["tune", "r.yaml", "--no-test", "--trials=1", "--out=t"]
    plot = ["plot", "m", "--no-track", "--format=svg"]
    for command, pattern in ((tune, "t/recipe.yaml"), (plot, "m/figures/*.svg")):
        mvp(*command)
        (file := next(folder.glob(pattern))).write_text("mine")
        mvp(*command, status=2)
        assert file.read_text() == "mine"
        mvp(*command, "--force")
        assert file.read_text() != "mine"


def test_any_id_stays_one_cell_of_text():
    rng, letters = np.random.default_rng(0), [*"\r\n\t\"', ;=+-@a", "=2+2", "\u2028"]
    ids = np.array(["a\r=2+2", *("".join(rng.choice(letters, 4)) for _ in range(500))], object)
    scores = scores_csv(ids, {"p": np.zeros(len(ids))})
    for content in (scores, rows_csv(["id", "p"], ([item, 0] for item in ids))):
        _, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
        for item, (cell, number) in zip(ids, rows, strict=True):
            assert cell in (item, f"'{item}") and number == "0"
            assert not cell.lstrip().startswith(("=", "+", "-", "@"))
