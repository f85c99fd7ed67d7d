"""The main job with the lowest declared version of each direct dependency but torch.

PyPI has no CPU build of torch for Linux, so the new environment borrows the torch of this one.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from mvplatform.testing import toy_data

ROOT = Path(__file__).parents[1]
TORCH_FILES = ("torch", "torch-*", "torchgen", "functorch", "nvidia*", "cuda*", "triton*")
LOGGED_RUNS = """
import mlflow
mlflow.set_tracking_uri("sqlite:///mlflow.db")
runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
print(sum(run.info.status == "FINISHED" and len(run.data.metrics) > 0 for run in runs))
"""
EVERY_MODULE = """
import importlib, pkgutil
for package in (x.name for x in pkgutil.iter_modules() if x.name.startswith("mvplatform")):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        if not module.name.endswith(("__main__", "pyfunc")):
            print(importlib.import_module(module.name).__name__)
"""


def requirements(folder=ROOT, extras=("all",)):
    """What a project needs of other people's packages, with what its plugins need."""
    project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    for line in project["dependencies"] + optional:
        needed = Requirement(line.replace("{root:uri}/", "file:///"))
        if needed.url:
            yield from requirements(ROOT / needed.url.removeprefix("file:///"), needed.extras)
        elif needed.name != "mvplatform" and (not needed.marker or needed.marker.evaluate()):
            yield needed


def floors():
    found = {}
    for needed in requirements():
        bounds = [Version(x.version) for x in needed.specifier if x.operator == ">="]
        assert bounds, f"{needed} declares no lowest version"
        name = canonicalize_name(needed.name)
        found[name] = max(*bounds, found.get(name, bounds[0]))
    return found


def call(*command):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv_pip(python, *arguments):
    return call(sys.executable, "-m", "uv", "pip", *arguments, "--python", python)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    venv.create(path := tmp_path_factory.mktemp("floors"), symlinks=True)
    torch = metadata.distribution("torch")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(path)}))
    for source in (x for name in TORCH_FILES for x in Path(torch.locate_file("")).glob(name)):
        if source.suffix == ".dist-info":
            shutil.copytree(source, packages / source.name)
        else:
            (packages / source.name).symlink_to(source)
    # Were the borrowed torch overlooked, uv would fetch a CUDA build. This pin lets it keep ours.
    wanted = (f"{ROOT}[all]", f"torch=={torch.version}")
    uv_pip(path / "bin/python", "install", "--resolution=lowest-direct", *wanted)
    return path / "bin/python"


def test_pip_asks_for_faiss_everywhere_but_on_macos():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (faiss,) = (Requirement(line) for line in project["dependencies"] if "faiss" in line)
    asked = [faiss.marker.evaluate({"sys_platform": x}) for x in ("linux", "win32", "darwin")]
    assert asked == [True, True, False]


def test_the_extra_all_holds_every_plugin_but_the_pretrained_encoders():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    listed = {line.rpartition("/")[2] for line in project["optional-dependencies"]["all"]}
    present = {path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml")}
    assert listed == present - {"pretrained-encoders"}


@pytest.mark.slow
def test_each_declared_floor_is_what_gets_installed(python):
    listed = json.loads(uv_pip(python, "list", "--format=json"))
    installed = {canonicalize_name(x["name"]): Version(x["version"]) for x in listed}
    higher = {name: installed[name] for name, floor in floors().items() if installed[name] != floor}
    assert set(higher) <= {"torch"}, higher


@pytest.mark.slow
def test_every_module_imports_on_the_floors(python, folder):
    assert "mvplatform_toolkit.tune.search" in call(python, "-c", EVERY_MODULE).split()


@pytest.mark.slow
def test_the_main_job_runs_on_the_floors(python, folder):
    data = toy_data(rows=200, missing=0)
    views = np.empty((1, len(data.views)), object)
    views[0] = [view.values for view in data.views]
    scipy.io.savemat("data.mat", {"X": views, "label": data.labels.values.astype(float)})

    def mvp(*arguments):
        return call(python, "-m", "mvplatform", *arguments)

    options = ("--data=data.mat", "--seeds=0", "--device=cpu")
    mvp("run", "dmhnf_yeast", *options, "--set=model.train.epochs=30", "--out=runs/dmhnf")
    mvp("run", "auto_multilabel", *options, "--out=runs/auto")
    assert int(call(python, "-c", LOGGED_RUNS)) >= 2
    for run in ("dmhnf", "auto"):
        mvp("predict", f"runs/{run}", "data.mat", f"--out={run}.csv")
        scores = np.loadtxt(f"{run}.csv", delimiter=",", skiprows=1)[:, 1:]
        assert ((scores > 0.5) == data.labels.values).mean() > 0.85
    compared = mvp("compare", "runs/dmhnf", "runs/auto")
    assert "dmhnf" in compared and "kernel_ridge" in compared
