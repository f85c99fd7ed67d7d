"""Each way to install, with real pip in a new environment elsewhere, and the tutorial."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    venv.create(path := tmp_path_factory.mktemp("venv"), with_pip=True)
    release = torch.__version__.partition("+")[0]
    subprocess.run([path / "bin/pip", "install", "-q", f"torch=={release}"], check=True)
    return path


@pytest.fixture
def shell(environment, folder, monkeypatch):
    """Runs a script in that environment. Each test starts there with no part of mvplatform."""
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(script, status=0):
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run("pip list --format=freeze | grep -o '^mvplatform[^=]*' | xargs -r pip uninstall -qy")
    return run


def test_the_core_wheel_alone_and_then_with_one_plugin(shell):
    for project in (ROOT, ROOT / "plugins/hypergraph-dmhnf"):
        shell(f"'{sys.executable}' -m build -o dist '{project}'")
    shell("pip install -q dist/mvplatform-*.whl")
    assert "network on yeast" in shell("mvp run quickstart")
    assert "pip install . ./plugins/hypergraph-dmhnf" in shell("mvp run dmhnf_yeast", status=2)
    shell("pip install -q dist/*.whl")
    assert "dmhnf on yeast" in shell("mvp run dmhnf_yeast --seeds 0")


def test_everything_from_a_git_address_and_then_the_tutorial(shell, folder):
    shutil.copytree(
        ROOT, "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "*runs", "site")
    )
    commit = "git -c user.name=test -c user.email=test@example.com commit -qm test"
    shell(f"cd source; git init -q; git add -A; {commit}")
    shell(f"pip install -q 'mvplatform[all] @ git+file://localhost{folder}/source'")
    assert "kernel_clustering on handwritten" in shell("mvp run auto_clustering")
    script = []
    for language, title, text in BLOCK.findall(
        (ROOT / "docs/tutorials/plugin.md").read_text("utf-8")
    ):
        if title:
            script.append(f"cat > {title} <<'END'\n{text}END")
        elif language == "sh":
            script.append(text)
    compared = shell("\n".join(script))
    methods = ("product of experts", "no bottleneck", "network", "DMHNF")
    assert all(f"\n{name} " in compared for name in methods)
    assert (folder / "product-of-experts/runs/study/figures/ap-bars.png").exists()
