"""Saved models on new rows, from the command and from Python."""

import json

import numpy as np
import pandas as pd
import pytest

import mvplatform
from mvplatform import UserError
from mvplatform.testing import toy_data

MODEL = "{use: network, width: 8, graph: knn_graph, train: {epochs: 10, lr: 0.05}}"


def read(path):
    return pd.read_csv(path, index_col="id", keep_default_na=False)


@pytest.fixture
def tables(folder):
    """Tables with a text column, blanks, and ids and labels that look like formulas."""
    data, rng = toy_data(missing=0, views=[3, 2]), np.random.default_rng(0)
    ids = pd.Index(["=1+1", *(f"s{number}" for number in range(1, 120))], name="id")
    frames = {
        "left": pd.DataFrame(data.views[0].values, ids, [*"abc"]).assign(
            site=rng.choice(["north", "south"], 120)
        ),
        "right": pd.DataFrame(data.views[1].values, ids, [*"de"]),
        "labels": pd.DataFrame(data.labels.values.astype(int), ids, ["@cmd", "x", "y", "z"]),
    }
    frames["left"].iloc[5:25, 1] = np.nan

    def save(name, **chosen):
        (folder / name).mkdir()
        for stem, frame in chosen.items():
            frame.to_csv(folder / name / f"{stem}.csv")

    save("train", **frames)
    (folder / "r.yaml").write_text(f"transforms: [one_hot, impute, standardize]\nmodel: {MODEL}")
    return frames, save


def test_new_rows_are_matched_by_name(mvp, tables):
    frames, save = tables
    shown = mvp("run", "r.yaml", "--data=train", "--out=out").stdout
    assert "one-hot encoded 'site'" in shown and "blank training cells" in shown
    save("new", right=frames["right"].iloc[::-1, ::-1], left=frames["left"].iloc[:, ::-1])
    assert "Warning" not in mvp("predict", "out", "new", "--out=new.csv").stderr
    tested, scored = read("out/seed-0/predictions.csv"), read("new.csv")
    np.testing.assert_allclose(scored.loc[tested.index], tested, atol=1e-6)
    assert "'=1+1" in scored.index and scored.columns[0] == "'@cmd"

    save("one", right=frames["right"][3:4])
    mvp("predict", "out/seed-0/model", "one", "--out=one.csv")
    np.testing.assert_allclose(
        read("one.csv"), mvplatform.load("out").predict({"right": frames["right"]})[3:4], atol=1e-6
    )

    save("other", right=frames["right"].rename(columns={"e": "f"}))
    message = mvp("predict", "out", "other", "--out=x.csv", status=2).stderr
    assert "other" in message and "'e'" in message and "'f'" in message
    assert "part of the data" in mvp("predict", "out", "new", "--out=new/x.csv", status=2).stderr


def test_other_recipes_name_the_transform_that_a_table_needs(mvp, tables):
    assert (
        "`one_hot`"
        in mvp("run", "r.yaml", "--data=train", "--set=transforms=[standardize]", status=2).stderr
    )
    message = mvp(
        "run", "r.yaml", "--data=train", "--set=transforms=[one_hot, pca]", status=2
    ).stderr
    assert "column 'b' is blank" in message and "`impute`" in message


def test_refit_uses_all_rows_and_no_corruptor(mvp, folder):
    arguments = ["run", "quickstart", f"--set=model={MODEL}", "--out=out"]
    mvp(*arguments)
    assert "corrupted data" in mvp("predict", "out", "yeast", "--out=a.csv").stderr
    mvp(*arguments, "--refit")
    assert "Warning" not in mvp("predict", "out", "yeast", "--out=b.csv").stderr
    refitted, first = (mvplatform.load(path).pipeline.model for path in ("out", "out/seed-0"))
    assert refitted.chosen == first.chosen and len(refitted.graphs.graphs[0].points) == 2417


def test_views_that_were_not_selected_may_stay_in_the_data():
    data = toy_data(missing=0)
    trial = mvplatform.run({"model": "network", "select_views": [2, "view0"]}, data=data).trials[0]
    np.testing.assert_allclose(trial.model.predict(data)[trial.ids], trial.scores, atol=1e-6)


def test_a_damaged_model_is_refused_or_still_scores(folder):
    mvplatform.run(
        {"model": {"use": "network", "width": 2, "train": {"epochs": 1}}},
        data=toy_data(),
        out="out",
    )
    rng, refused = np.random.default_rng(0), 0
    for file in (folder / "out/seed-0/model").iterdir():
        whole = file.read_bytes()
        for at in rng.integers(len(whole), size=40):
            file.write_bytes(whole[:at] + (b"7" + whole[at + 1 :]) * int(at % 4 > 0))
            try:
                assert mvplatform.load("out").predict(toy_data(rows=5)).shape == (5, 4)
            except UserError:
                refused += 1
        file.write_bytes(whole)
    assert refused > 60
    about = json.loads((path := folder / "out/seed-0/model/model.json").read_text())
    path.write_text(json.dumps(about | {"format": 99}))
    with pytest.raises(UserError, match="newer mvplatform"):
        mvplatform.load("out")
