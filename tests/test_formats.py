"""Results and models that earlier releases stored. Never write these fixtures again."""

import json
from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).with_name("formats")
RUNS = sorted(STORED.glob("*/*/study/*/run.json"))


@pytest.mark.parametrize("run", [path.parent for path in RUNS], ids=lambda path: path.name)
def test_a_stored_model_gives_its_stored_scores(mvp, run):
    mvp("predict", run, next(run.parents[1].glob("data*")), "--out=now.csv")
    now, then = pd.read_csv("now.csv"), pd.read_csv(run / "all-rows.csv")
    assert list(now) == list(then)
    pd.testing.assert_frame_equal(now, then, atol=2e-3, rtol=0)


@pytest.mark.parametrize("study", sorted({path.parents[1] for path in RUNS}), ids=str)
def test_a_stored_study_opens_whole(mvp, study):
    table = mvp("compare", study, "--format=csv").stdout
    for path in study.glob("*/result.json"):
        first, *_ = json.loads(path.read_text())["metrics"].values()
        assert str(first["mean"]) in table
    assert "model" in mvp("check", study / "recipe.yaml").stdout


def test_every_first_party_model_has_a_fixture(mvp):
    listed = {line.split()[0] for line in mvp("list", "models").stdout.splitlines()[1:]}
    stored = {json.loads(run.with_name("result.json").read_text())["model"] for run in RUNS}
    assert listed - stored == {"auto", "external"}
