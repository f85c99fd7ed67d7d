"""Third-party plugins: new ones, broken ones, and the checks that they are held to."""

import contextlib
import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import mvplatform
from mvplatform.registry import BASES, installed

KINDS = [
    "loss",
    "fuser",
    "graph_builder",
    "model",
    "transform",
    "corruptor",
    "metric",
    "view",
    "reader",
    "task",
    "splitter",
    "command",
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_passes_its_own_tests(mvp, folder, monkeypatch, kind):
    mvp("new-plugin", f"my-{kind}", "--kind", kind)
    project = folder / f"my-{kind}"
    monkeypatch.syspath_prepend(project / "src")
    monkeypatch.syspath_prepend(project / "tests")
    tests = importlib.import_module(f"test_my_{kind}")
    for name, test in vars(tests).items():
        if name == "test_contract":
            for check in test.pytestmark[0].args[1]:
                with contextlib.suppress(pytest.skip.Exception):
                    test(check)
        elif name.startswith("test_"):
            test()
    assert "exists already" in mvp("new-plugin", project, status=2).stderr


@pytest.mark.parametrize(
    ("name", "cause"), [("9lives", "no name"), ("masked-bce", "installed already")]
)
def test_names_that_cannot_work(mvp, name, cause):
    assert cause in mvp("new-plugin", name, status=2).stderr


def test_broken_plugins_are_named_and_the_rest_works(mvp, folder, monkeypatch, request):
    hook = "import mvplatform\n@mvplatform.hookimpl\ndef {}():\n    return [{}]\n"
    plugins = {
        "raises": ("raise RuntimeError('boom')", ""),
        "misspelt": (hook.format("register_loses", ""), ""),
        "wrong_kind": (hook.format("register_losses", "dict"), ""),
        "no_hooks": ("", ""),
        "future": (hook.format("register_losses", ""), "Requires-Dist: mvplatform>=9\n"),
        "a_class": ("class Plugin:\n    pass\n", ""),
        "twin": (
            hook.format("register_models", "type('P', (mvplatform.Model,), {'name': 'prior'})"),
            "",
        ),
    }
    for name, (source, needs) in plugins.items():
        (folder / f"p_{name}.py").write_text(source)
        (record := folder / f"{name}-1.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n{needs}")
        (record / "entry_points.txt").write_text(
            f"[mvplatform]\nsame = p_{name}{':Plugin' * (name == 'a_class')}\n"
        )
    monkeypatch.syspath_prepend(folder)
    installed.cache_clear()
    request.addfinalizer(installed.cache_clear)
    listed = mvp("list")
    assert "twin:prior" in listed.stdout
    for cause in (
        "raises is broken: RuntimeError: boom",
        "Did you mean 'register_losses'",
        "subclass of Loss",
        "no_hooks is not a module with",
        "needs mvplatform>=9",
        "must name a module or an instance",
    ):
        assert cause in listed.stderr
    assert "twin:prior" in mvp("check", "quickstart", "--set=model=prior").stdout
    mvp("run", "quickstart", "--set=model=mvplatform:prior")


def test_install_hints_list_what_each_plugin_provides():
    hints = tomllib.loads((Path(mvplatform.__file__).parent / "first_party.toml").read_text())
    for project in Path(__file__).parents[1].glob("plugins/*/pyproject.toml"):
        plugin = tomllib.loads(project.read_text())["project"]["name"]
        provided = {
            kind: {n for n, by in installed().owners(kind).items() if plugin in by}
            for kind in [*BASES, "commands"]
        }
        listed = hints[project.parent.name]
        assert listed.pop("distribution") == plugin
        assert {kind: set(names) for kind, names in listed.items()} == {
            k: v for k, v in provided.items() if v
        }


@pytest.mark.parametrize("arguments", [["--help"], ["inspect", "yeast"]])
def test_light_commands_import_neither_torch_nor_mlflow(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "mvplatform", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " click\n" in imports and " torch\n" not in imports and " mlflow\n" not in imports
