"""Fixtures for the tests of the core and of every plugin."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from mvplatform.cli import cli

# The tests' tensors are too small to gain from threads, and two workers share the cores.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Hugging Face's client overflows on the near-endless timeout that some mirrors set.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    """A real store's bytes. Creating one takes seconds, and copying it none."""
    from mvplatform.tracking import open_store

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{path}")
        open_store()
    return path.read_bytes()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with no MLflow settings from outside."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
    return tmp_path


@pytest.fixture
def mvp(folder, _empty_store):
    """Calls the command in this process, checks its exit status and returns click's result."""
    (folder / "mlflow.db").write_bytes(_empty_store)

    def call(*arguments, status=0):
        result = CliRunner().invoke(cli, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture
def spawn(folder):
    """Starts the command as a process of its own, which is killed after the test."""
    started = []
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*arguments, **options):
        command = [sys.executable, "-m", "mvplatform", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, start_new_session=True, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, 9)
        process.wait()


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def save_npz(folder):
    """Writes a data set as a user would: one array a view, NaN rows where it is missing."""

    def save(data, name="data.npz"):
        arrays = {}
        for view in data.views:
            arrays[view.name] = np.full((len(data), view.features), np.nan)
            arrays[view.name][view.rows] = view.values
        if labels := data.labels:
            matrix = np.where(labels.known, labels.values, np.nan)
            arrays["labels"] = labels.classes if labels.kind == "classes" else matrix
        np.savez(folder / name, **arrays)
        return name

    return save
