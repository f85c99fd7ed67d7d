"""MLflow's models: the parent run's gives the table of `mvp predict`."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest

import mvplatform
from mvplatform import Dataset, Labels, View
from mvplatform.testing import toy_data
from mvplatform.tracking import open_store

TRAIN = ["run", "recipe.yaml", "--data=data", "--out=out"]


@pytest.fixture
def rows(folder):
    """Writes two tables and a recipe, and gives their rows as one frame. Some lack a view."""
    rng = np.random.default_rng(0)
    ids, sick = pd.Index([f"P{n:02}" for n in range(60)], name="id"), np.arange(60) % 2
    genes = pd.DataFrame(rng.normal(size=(60, 2)) + sick[:, None], ids, ["HLA.A", "TP53"])
    clinic = pd.DataFrame(
        {"age": rng.integers(20, 90, 60), "site": np.array(["lung", "skin"])[sick]}, ids
    )
    tables = {"genes": genes.iloc[3:], "clinic": clinic.iloc[:-3]}
    (folder / "data").mkdir()
    for name, table in tables.items():
        table.to_csv(f"data/{name}.csv")
    pd.DataFrame({"state": np.array(["well", "sick"])[sick]}, ids).to_csv("data/labels.csv")
    (folder / "recipe.yaml").write_text(
        "task: classification\nmodel: {use: network, width: 8, train: {epochs: 3}}\nseeds: [0]\n"
        "transforms: [one_hot, impute, standardize]"
    )
    return pd.concat([x.add_prefix(f"{name}.") for name, x in tables.items()], axis=1).loc[ids]


def predicted(mvp, data="data"):
    mvp("predict", "out", data, "--out=scores.csv")
    return pd.read_csv("scores.csv", index_col="id")


def logged(parent=True):
    """The run, and its model."""
    import mlflow

    query = "tags.`mvp.seeds` LIKE '%'" if parent else "tags.`mvp.seed` = '0'"
    (run,) = open_store().search_runs(["1"], query)
    return run, mlflow.pyfunc.load_model(f"{run.info.artifact_uri}/model")


def assert_same(found, expected):
    assert list(found) == list(expected)
    np.testing.assert_allclose(found, expected.loc[found.index], atol=1e-5)


def test_the_parent_holds_the_model_of_mvp_predict_and_says_which(mvp, rows):
    mvp(*TRAIN)
    (run, model), first = logged(), predicted(mvp)
    assert run.data.tags["model"] == "42 of 60 rows (seed 0)"
    assert_same(model.predict(rows), first)
    mvp(*TRAIN, "--refit")
    (run, model), refitted = logged(), predicted(mvp)
    assert run.data.tags["model"] == "all rows" and not np.allclose(first, refitted, atol=1e-4)
    assert_same(model.predict(rows[rows.columns[::-1]]), refitted)
    clinic_only = rows[["clinic.age", "clinic.site"]].iloc[:3].astype({"clinic.age": int})
    assert_same(model.predict(clinic_only), refitted)
    with pytest.raises(mvplatform.UserError, match=r"no value .*genes\.TP53"):
        model.predict(pd.DataFrame({"TP53": [1.0]}))


def test_the_description_is_whole_and_holds_no_row(mvp, rows, folder):
    mvp(*TRAIN)
    model = logged()[1]
    signature = model.metadata.signature
    assert set(signature.inputs.optional_input_names()) == set(rows)
    assert signature.outputs.input_names() == ["sick", "well"]
    assert model.input_example.to_dict("records") == [
        {"clinic.age": 0, "clinic.site": "text", "genes.HLA.A": 0, "genes.TP53": 0}
    ]
    assert model.predict(model.input_example).shape == (1, 2)
    (requirements,) = folder.glob("mlruns/*/artifacts/model/requirements.txt")
    lines = requirements.read_text().splitlines()
    assert lines[0].startswith("mvplatform") and any(x.startswith("torch==") for x in lines)


def test_a_child_takes_views_and_never_a_path(mvp, rows, folder):
    mvp(*TRAIN)
    model, expected = logged(parent=False)[1], predicted(mvp).loc[["P00"]]
    record = {"age": rows["clinic.age"]["P00"], "site": "lung"}
    for clinic in (pd.DataFrame([record]), np.array([record])):
        np.testing.assert_allclose(model.predict({"clinic": clinic}), expected, atol=1e-5)
    for request in (str(folder / "data"), folder / "data", {"genes": "data/genes.csv"}):
        with pytest.raises(mvplatform.UserError, match=r"Give the views|Expected numbers"):
            model.predict(request)


def test_images_come_as_bytes_or_base64_and_never_as_paths(mvp, folder):
    images = [b"P6 4 4 255 " + bytes([shade]) * 48 for shade in range(20)]
    photo = View("photo", np.array(images, object)[:, None], np.arange(20), kind="images")
    size = View("size", np.arange(20.0)[:, None] / 3, np.arange(20))
    data = Dataset(np.arange(20), (photo, size), Labels.from_classes(np.arange(20) % 2, "ab"))
    mvplatform.run({"model": "prior"}, data=data, out="out", track=True)
    model = logged()[1]
    for image in (images[0], base64.b64encode(images[0]).decode()):
        assert len(model.predict(pd.DataFrame({"photo.0": [image, None], "size.0": 0.5}))) == 2
    assert len(model.predict(model.input_example)) == 1
    (path := folder / "photo.ppm").write_bytes(images[0])
    for name in (path, str(path)):
        with pytest.raises(mvplatform.UserError, match=r"not paths|never opened as a path"):
            model.predict(pd.DataFrame({"photo.0": [name]}))


@pytest.mark.parametrize("limit", [10_000, 3])
def test_clusters_of_views_with_numbered_columns(mvp, save_npz, monkeypatch, limit):
    monkeypatch.setattr("mvplatform.tracking.models._MAX_SIGNATURE_COLUMNS", limit)
    name = save_npz(toy_data(task="clustering", views=[12, 3]))
    recipe = {"task": "clustering", "model": "kernel_clustering"}
    mvplatform.run(recipe, data=name, out="out", track=True)
    views = {view: x for view, x in np.load(name).items() if view != "labels"}
    frame = pd.concat([pd.DataFrame(x).add_prefix(f"{view}.") for view, x in views.items()], axis=1)
    found = logged()[1].predict(frame[sorted(frame)])
    assert found.to_dict("list") == predicted(mvp, name).to_dict("list")


@pytest.mark.slow
def test_a_registered_model_is_served_with_the_scores_of_mvp_predict(mvp, rows, free_port):
    mvp(*TRAIN, "--refit")
    environment = os.environ | {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    source = f"runs:/{logged()[0].info.run_id}/model"
    register = f"import mlflow; mlflow.register_model({source!r}, 'state')"
    subprocess.run([sys.executable, "-c", register], env=environment, check=True)

    def post(body, kind="application/json"):
        address = f"http://127.0.0.1:{free_port}/invocations"
        request = urllib.request.Request(address, body.encode(), {"Content-Type": kind})
        return pd.DataFrame(json.load(urllib.request.urlopen(request))["predictions"], rows.index)

    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/state/1"]
    options = ["--host=127.0.0.1", f"--port={free_port}", "--env-manager=local"]
    environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    server = subprocess.Popen([*command, *options], env=environment, start_new_session=True)
    try:
        while server.poll() is None and not answers(free_port):
            time.sleep(0.2)
        expected = predicted(mvp)
        for key, form in {"dataframe_split": "split", "dataframe_records": "records"}.items():
            assert_same(post(f'{{"{key}": {rows.to_json(orient=form)}}}'), expected)
        assert_same(post(rows.to_csv(index=False), "text/csv"), expected)
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(json.dumps({"inputs": "data"}))
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def answers(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))
