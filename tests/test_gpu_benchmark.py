"""benchmarks/gpu.py at small sizes, on a pretended GPU."""

import importlib
import sys
from pathlib import Path

import pytest
import torch

import mvplatform
from mvplatform.testing import pretend_cuda, toy_data

ON_A_PRETENDED_GPU = """
import runpy
from mvplatform.testing import pretend_cuda
with pretend_cuda():
    runpy.run_module({!r}, run_name="__main__")
"""


@pytest.fixture
def gpu(folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("gpu")


@pytest.fixture
def printed(gpu, monkeypatch, capfd):
    def run(table):
        monkeypatch.setattr(sys, "argv", ["gpu.py", ".", table])
        with pretend_cuda():
            gpu.run()
        return capfd.readouterr().out

    return run


def pretended(module):
    return [sys.executable, "-c", ON_A_PRETENDED_GPU.format(module)]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_without_a_gpu_it_says_so(gpu):
    with pytest.raises(SystemExit, match="no device 'cuda'"):
        gpu.run()


@pytest.mark.slow
def test_checks(gpu, printed, monkeypatch):
    monkeypatch.setattr(gpu, "PYTEST", pretended("pytest"))
    monkeypatch.setattr(gpu, "CHECKS", f"{gpu.CHECKS} and dmhnf-multilabel")
    assert " 1 passed, " in printed("checks")


@pytest.mark.slow
def test_scores(gpu, printed, monkeypatch):
    run = mvplatform.run

    def small(recipe, **options):
        plan = mvplatform.plan_for(recipe)
        data = toy_data(
            plan.task, rows=100, outputs=10 if recipe.endswith("written") else 4, missing=0
        )
        trained = hasattr(plan.recipe.model.settings, "train")
        return run(recipe, data=data, set={"model.train.epochs": 2} if trained else {}, **options)

    monkeypatch.setattr(mvplatform, "run", small)
    rows = printed("scores").strip().splitlines()[4:]
    assert len(rows) == len(gpu.RECIPES)
    assert all(row.endswith("| pretended cuda:0 |") and "nan" not in row for row in rows)


@pytest.mark.slow
def test_espgame(gpu, printed, monkeypatch):
    """With all of its rows and labels, so that the paths for large data are taken."""
    dmhnf, measured = gpu.dmhnf, gpu.dmhnf.measured_command
    narrow = {name: 8 for name in dmhnf.ESPGAME_VIEWS if not name.startswith("annot")}
    short = ["--data=espgame", "--set=model.train.epochs=2", "--set=model.width=16"]
    monkeypatch.setattr(dmhnf, "ESPGAME_VIEWS", dmhnf.ESPGAME_VIEWS | narrow)
    monkeypatch.setattr(dmhnf, "measured_command", lambda *given: measured(*given, *short))
    monkeypatch.setattr("common.MVP", pretended("mvplatform"))
    monkeypatch.setattr("common.unit", lambda: 1.0)
    assert "\n| pretended cuda:0 | " in printed("espgame")
