"""Real MLflow: the embedded store, and a server on loopback."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import mvplatform
from mvplatform import Loss, Metric, RunError, hookimpl
from mvplatform.records import stored_runs
from mvplatform.testing import toy_data
from mvplatform.tracking import open_store, tracked_runs

QUICK = [
    "quickstart",
    "--out=out",
    "--set=model.width=8",
    "--set=model.train={epochs: 5, patience: null}",
]


def runs(experiment="mvplatform"):
    """The parent, and the children by seed."""
    client = open_store()
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    (parent,) = (run for run in found if "mlflow.parentRunId" not in run.data.tags)
    children = sorted(
        (run for run in found if run is not parent), key=lambda run: run.data.tags["mvp.seed"]
    )
    assert all(run.data.tags["mlflow.parentRunId"] == parent.info.run_id for run in children)
    return parent, children


def assert_mirrored(folder, seeds):
    summary = json.loads((folder / "out/result.json").read_text())
    parent, children = runs()
    assert [run.info.status for run in (parent, *children)] == ["FINISHED"] * (1 + seeds)
    ap = summary["metrics"]["ap"]
    assert (parent.data.metrics["ap_mean"], parent.data.metrics["ap_std"]) == (
        ap["mean"],
        ap["std"],
    )
    assert [run.data.metrics["ap"] for run in children] == ap["values"]
    assert parent.data.params["model"] == "network" and parent.data.params["data"] == "yeast"
    assert children[0].data.params["corruptors.missing_views.rate"] == "0.5"
    for child in children:
        curve = open_store().get_metric_history(child.info.run_id, "curve/validation")
        assert sorted(point.step for point in curve) == list(
            range(1, summary["settings"]["model.train.epochs"] + 1)
        )
    return children


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def answers(port):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=2).status == 200
    except OSError:
        return False


@contextmanager
def server(folder, port):
    options = [
        "--backend-store-uri",
        f"sqlite:///{folder}/server.db",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    process = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        wait_for(lambda: answers(port))
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_parent_and_children_with_no_duplicates_on_resume(mvp, folder):
    mvp("run", *QUICK, "--seeds=0,1")
    mvp("run", *QUICK, "--seeds=0,1")
    assert_mirrored(folder, 2)
    mvp("run", *QUICK, "--seeds=0,1,2")
    assert_mirrored(folder, 3)


def test_what_was_never_tracked_is_sent_on_resume(mvp, folder):
    mvplatform.run("quickstart", set=[option[6:] for option in QUICK[2:]], out="out")
    mvp("run", *QUICK)
    assert_mirrored(folder, 1)


def test_a_failure_is_failed_and_an_illegal_metric_name_is_kept(mvp, folder):
    faults = ["passing"]

    class Flaky(Loss):
        name = "flaky"

        def forward(self, outputs, batch):
            return outputs["logits"].mean() * (np.nan if faults else 0)

    class AtFive(Metric):
        name = "P@5"

        def measure(self, outcome):
            return 0.25

    plugin = SimpleNamespace(
        register_losses=hookimpl(lambda: [Flaky]), register_metrics=hookimpl(lambda: [AtFive])
    )
    recipe = {
        "model": {"use": "network", "losses": ["flaky"], "train": {"epochs": 2}},
        "metrics": ["P@5"],
    }
    options = {"data": toy_data(), "plugins": [plugin], "out": "out", "track": True}
    with pytest.raises(RunError, match="flaky"):
        mvplatform.run(recipe, **options)
    parent, (child,) = runs()
    assert (
        parent.info.status == child.info.status == "FAILED"
        and "flaky" in child.data.tags["mvp.error"]
    )
    assert not (folder / "out/result.json").exists()
    faults.clear()
    assert mvplatform.run(recipe, **options).metrics["P@5"]["mean"] == 0.25
    parent, (child,) = runs()
    assert parent.info.status == "FINISHED" and child.data.metrics["P_at_5"] == 0.25


def test_a_run_shows_its_method_data_variant_and_commit(mvp, folder):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    mvp("run", *QUICK)
    parent, (child,) = runs()
    variant = "quickstart, width=8, epochs=5, patience=None"
    assert parent.info.run_name == f"network on yeast, {variant}"
    assert child.info.run_name == f"{parent.info.run_name}, seed 0"
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    for run in (parent, child):
        tags = run.data.tags
        assert (tags["method"], tags["variant"]) == ("network", variant)
        assert tags["mlflow.source.git.commit"] == commit
        assert [x.dataset.name for x in run.inputs.dataset_inputs] == ["yeast"]


def test_a_metric_that_was_added_untracked_is_sent(mvp, folder):
    mvp("run", *QUICK, "--set=metrics=[ap]")
    mvplatform.run("quickstart", set=[option[6:] for option in QUICK[2:]], out="out")
    mvp("run", *QUICK)
    parent, (child,) = runs()
    assert parent.data.metrics["auc_mean"] == child.data.metrics["auc"] > 0.5
    assert len(open_store().get_metric_history(child.info.run_id, "ap")) == 1


def test_a_code_edit_supersedes_runs_and_undoing_it_restores_them(mvp, folder):
    cell = (
        "class Mine(Loss):\n"
        "    name = 'mine'\n"
        "    def forward(self, outputs, batch): return outputs['logits'].{}().mean()"
    )
    mine = {"use": "network", "losses": ["mine"], "train": {"epochs": 1}}
    recipe = {"grid": {"model": [mine, "prior"], "split.train": [0.5, 0.6]}}

    def study(function):
        exec(cell.format(function), notebook := {"__name__": "notebook", "Loss": Loss})
        plugin = SimpleNamespace(register_losses=hookimpl(lambda: [notebook["Mine"]]))
        mvplatform.study(recipe, data=toy_data(), plugins=[plugin], out="out", track=True)
        held = [run.record for run in stored_runs(folder / "out")]
        assert [run.record for run in tracked_runs("recipe")] == held
        marked = open_store().search_runs(["1"], "tags.superseded_by LIKE '%'")
        assert all(run.info.run_name.endswith("0.5 (superseded)") for run in marked[1:])
        assert not {run.data.tags["mvp.identity"] for run in marked} & {x.identity for x in held}
        return len(marked)

    assert [study(function) for function in ("square", "abs", "square")] == [0, 2, 2]
    names = [run.info.run_name for run in open_store().search_runs(["1"])]
    assert "prior on memory, split.train=0.6" in names
    assert sum("superseded" in name for name in names) == 2


def test_a_store_of_another_version_is_left_alone(mvp, folder):
    with sqlite3.connect("mlflow.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    before = (folder / "mlflow.db").read_bytes()
    assert "mlflow db upgrade" in mvp("run", *QUICK, status=2).stderr
    assert (folder / "mlflow.db").read_bytes() == before and not list(folder.glob("out/seed*"))


def test_a_store_is_made_at_any_path_and_follows_a_move(mvp, folder, monkeypatch):
    def no_links(*arguments):
        raise PermissionError("This file system has no hard links.")

    monkeypatch.setattr(os, "link", no_links)
    (first := folder / "My%20Project why? #1").mkdir()
    monkeypatch.chdir(first)
    assert "MLflow failed" not in mvp("run", *QUICK).stderr
    assert_mirrored(first, 1)
    for name in ("plain", "50%25 é"):
        monkeypatch.chdir(here := Path.cwd().rename(folder / name))
        assert [run.record.seeds for run in tracked_runs("mvplatform")] == [[0]]
        assert {path.name for path in folder.iterdir()} == {"mlflow.db", name}
        assert {path.name for path in here.iterdir()} == {"mlflow.db", "mlruns", "out"}


def test_training_does_not_wait_for_a_busy_store(mvp, folder):
    holder = sqlite3.connect("mlflow.db", check_same_thread=False)
    holder.execute("BEGIN EXCLUSIVE")
    with ThreadPoolExecutor() as pool:
        released = pool.submit(
            lambda: (wait_for((folder / "out/result.json").exists), holder.close())
        )
        assert "MLflow failed" not in mvp("run", *QUICK).stderr
        released.result()
    assert_mirrored(folder, 1)


def test_curves_arrive_while_the_seed_trains(mvp, folder, monkeypatch):
    monkeypatch.setattr("mvplatform.tracking.mirror.FLUSH_SECONDS", 0)

    def has_a_curve():
        found = open_store().search_runs(["1"], "metrics.`curve/loss.watching` > -1")
        return [run.info.status for run in found] == ["RUNNING"]

    class Watching(Loss):
        name = "watching"
        calls = 0

        def forward(self, outputs, batch):
            self.calls += 1
            if self.calls == 3:
                wait_for(has_a_curve, 30)
            return outputs["logits"].square().mean()

    plugin = SimpleNamespace(register_losses=hookimpl(lambda: [Watching]))
    model = {"use": "network", "losses": ["watching"], "train": {"epochs": 3, "batch_size": 999}}
    mvplatform.run({"model": model}, data=toy_data(), plugins=[plugin], out="out", track=True)
    assert (
        len(open_store().get_metric_history(runs()[1][0].info.run_id, "curve/loss.watching")) == 3
    )


def test_a_full_disk_loses_no_finished_seed(mvp, folder, monkeypatch):
    mvp("run", *QUICK)
    real = os.fsync

    def full(descriptor):
        if (folder / "out/.partial-seed-1").exists():
            raise OSError(28, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in mvp("run", *QUICK, "--seeds=0,1", status=1).stderr
    assert [path.name for path in folder.glob("out/*seed*")] == ["seed-0"]
    assert not (folder / "out/result.json").exists() and runs()[0].info.status == "FAILED"
    mvp("run", *QUICK, "--seeds=0,1")
    assert_mirrored(folder, 2)


@pytest.mark.slow
def test_a_logged_model_scores_alike_in_another_process(mvp, folder):
    mvp("run", *QUICK, "--set=model.graph=knn_graph")
    (child,) = assert_mirrored(folder, 1)
    views = {"expression": np.ones((2, 79)), "phylogeny": np.full((2, 24), np.nan)}
    np.savez("new.npz", **views)
    script = (
        "import mlflow, numpy; mlflow.set_tracking_uri('sqlite:///mlflow.db');"
        f"model = mlflow.pyfunc.load_model('runs:/{child.info.run_id}/model');"
        "numpy.save('scores.npy', model.predict(dict(numpy.load('new.npz'))))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_array_equal(np.load("scores.npy"), mvplatform.load("out").predict(views))
    assert not list(folder.rglob("*.pkl"))


@pytest.mark.slow
def test_a_server_that_stops_and_returns(mvp, folder, free_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port}")
    with server(folder, free_port):
        mvp("run", *QUICK)
        (child,) = assert_mirrored(folder, 1)
        assert not open_store().list_artifacts(child.info.run_id)
    assert "MLflow failed" in mvp("run", *QUICK, "--seeds=0,1").stderr
    with server(folder, free_port):
        mvp("run", *QUICK, "--seeds=0,1", "--log-model")
        late = assert_mirrored(folder, 2)[1]
        for run in (child, late):
            assert [item.path for item in open_store().list_artifacts(run.info.run_id)] == ["model"]


@pytest.mark.slow
def test_a_silent_server_delays_neither_start_nor_end(mvp, folder, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        children = psutil.Process().children()
        with ThreadPoolExecutor() as pool:
            accepted = pool.submit(lambda: (silent.accept(), time.time()))
            assert "gave no answer" in mvp("run", *QUICK).stderr
        assert time.time() - accepted.result()[1] < 8
        assert (folder / "out/result.json").stat().st_mtime < time.time() - 2
        assert psutil.Process().children() == children
    mvp("run", *QUICK)
    assert_mirrored(folder, 1)


@pytest.mark.slow
def test_a_script_with_no_main_guard_imports_neither_mlflow_nor_the_compiler(mvp, folder):
    (folder / "script.py").write_text(
        "import sys, psutil, mvplatform\n"
        f"options = dict(set={[option[6:] for option in QUICK[2:]]}, out='out', track=True)\n"
        "mvplatform.run('quickstart', **options)\n"
        "print(psutil.Process().children(), {'mlflow', 'torch._dynamo'} & set(sys.modules))\n"
        "mvplatform.run('quickstart', seeds=[1], **options)\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "[] set()\n"
    assert_mirrored(folder, 2)


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_is_never_finished_and_resumes(mvp, spawn, folder, sent):
    arguments = ["run", *QUICK, "--seeds=0,1,2", "--set=model.train.epochs=150"]
    process = spawn(*arguments)
    wait_for(lambda: (folder / "out/seed-0").exists())
    wait_for(lambda: open_store().search_runs(["1"]))
    (tracker,) = psutil.Process(process.pid).children()
    os.killpg(process.pid, sent)
    assert process.wait() != 0 and "Traceback" not in process.stdout.read()
    wait_for(lambda: not tracker.is_running() or tracker.status() == psutil.STATUS_ZOMBIE, 5)
    assert not (folder / "out/result.json").exists()
    assert runs()[0].info.status == ("RUNNING" if sent == signal.SIGKILL else "KILLED")
    kept = (folder / "out/seed-0/result.json").read_bytes()
    mvp(*arguments)
    assert (folder / "out/seed-0/result.json").read_bytes() == kept
    assert_mirrored(folder, 3)


@pytest.mark.slow
def test_four_first_runs_at_once_after_an_interrupted_creation(spawn, folder):
    arguments = ["run", "quickstart", "--set=model=prior"]
    first = spawn(*arguments, "--out=first")
    wait_for(lambda: list(folder.glob(".mlflow-*/mlflow.db")))
    first.kill()
    first.wait()
    processes = [spawn(*arguments, f"--out=out{number}") for number in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    for process in processes:
        assert "MLflow failed" not in process.stdout.read()
    client = open_store()
    found = client.search_runs(
        [client.get_experiment_by_name("mvplatform").experiment_id], "status = 'FINISHED'"
    )
    assert len(found) == 8
    parents = [run for run in found if "mvp.seed" not in run.data.tags]
    assert any("superseded_by" not in run.data.tags for run in parents)


def test_another_process_may_register_the_same_data_first(mvp, folder):
    from mlflow.store.tracking.dbmodels.models import SqlDataset
    from sqlalchemy import event

    rivals = []

    def get_there_first(mapper, connection, row):
        values = (row.dataset_uuid[::-1], row.experiment_id, row.name, row.digest)
        with closing(sqlite3.connect(folder / "mlflow.db")) as rival, rival:
            columns = (
                "dataset_uuid, experiment_id, name, digest, dataset_source_type, dataset_source"
            )
            rival.execute(
                f"INSERT INTO datasets ({columns}) VALUES (?,?,?,?, 'code', '{{}}')", values
            )
        rivals.append(values)

    event.listen(SqlDataset, "before_insert", get_there_first)
    try:
        mvp("run", *QUICK)
    finally:
        event.remove(SqlDataset, "before_insert", get_there_first)
    (child,) = assert_mirrored(folder, 1)
    assert len(rivals) == 1 and len(child.inputs.dataset_inputs) == 1


def test_a_name_rounds_a_long_number_and_its_parameter_does_not(mvp):
    mvp("run", *QUICK, "--set", "model.dropout=0.3047256748327938")
    parent = runs()[0]
    assert parent.info.run_name.endswith("dropout=0.304726")
    assert parent.data.params["model.dropout"] == "0.3047256748327938"


def test_ui_prints_no_link_to_a_port_that_is_taken(mvp):
    open_store()
    with socket.create_server(("127.0.0.1", 0)) as other:
        refused = mvp("ui", "--port", other.getsockname()[1], status=2)
    assert "Choose another port" in refused.stderr and "http" not in refused.stdout


@pytest.mark.slow
def test_ui_serves_the_store_on_loopback(mvp, spawn, free_port):
    mvp("run", *QUICK)
    process = spawn("ui", "--port", free_port)
    link = next(line for line in process.stdout if "mvplatform: " in line)
    assert f"http://127.0.0.1:{free_port}/#/experiments/1/runs?viewStateShareKey=mvp" in link
    view = json.loads(open_store().get_experiment("1").tags["mlflow.sharedViewState.mvp"])
    assert view["orderByKey"] == "metrics.`ap_mean`" and not view["orderByAsc"]
    (listed,) = open_store().search_runs(["1"], view["searchFilter"])
    assert listed.data.params["method"] == "network" and view["orderByKey"] in view["columnOrder"]
    wait_for(lambda: answers(free_port))
    address = f"http://127.0.0.1:{free_port}/api/2.0/mlflow/runs/get?run_id={runs()[0].info.run_id}"
    run = json.load(urllib.request.urlopen(address))["run"]
    assert run["info"]["run_name"].startswith("network on yeast")
