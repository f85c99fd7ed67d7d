"""When a folder's seeds still count, and whose component a name means."""

import gc
import json
import shutil
import subprocess
import sys
import weakref
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import mvplatform
from mvplatform import Loss, Metric, Model, Reader, RunError, UserError
from mvplatform.records import code
from mvplatform.testing import toy_data

HOOK = """
import mvplatform
@mvplatform.hookimpl
def register_losses():
    from pulls.loss import Pull
    return [Pull]
"""
LOSS = """
import mvplatform
from . import helper
class Pull(mvplatform.Loss):
    name = "pull"
    def forward(self, outputs, batch):
        return helper.FACTOR * outputs["logits"].square().mean()
"""
SMALL = {"use": "network", "width": 8, "train": {"epochs": 2}}


@pytest.fixture
def pulls(folder, monkeypatch):
    """A plugin on disk, and a run of it that reads its source afresh, as a new process would."""
    (source := folder / "pulls").mkdir()
    for name, text in {"__init__": HOOK, "loss": LOSS, "helper": "FACTOR = 1\n"}.items():
        (source / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(folder)

    def run(**options):
        code.code_from.cache_clear()
        code._parse.cache_clear()
        recipe = {"model": SMALL | {"losses": ["pull"]}}
        return mvplatform.run(recipe, data=toy_data(), plugins=[__import__("pulls")], **options)

    yield source, run
    for name in [name for name in sys.modules if name.startswith("pulls")]:
        del sys.modules[name]


def fitted_at(result):
    return (result.folder / "seed-0/model/model.json").stat().st_mtime_ns


def test_only_a_change_of_used_code_outdates_a_folder(pulls):
    source, run = pulls
    first = fitted_at(run(out="r"))
    (source / "loss.py").write_text(f'"""A docstring."""\n# A comment.\n{LOSS}\n')
    (source / "unused.py").write_text("x = 1\n")
    assert fitted_at(run(out="r")) == first
    (source / "helper.py").write_text("FACTOR = 2\n")
    with pytest.raises(UserError, match=r"source of pull.*--keep-results"):
        run(out="r")
    with pytest.raises(UserError, match=r"model\.width was 8"):
        run(out="r", keep_results=True, set={"model.width": 9})
    kept = run(out="r", keep_results=True, seeds=[0, 1])
    assert fitted_at(kept) == first and list(kept.summary["kept_from"]) == ["0"]
    assert fitted_at(run(out="r")) == first


def test_keep_results_finds_the_cells_of_a_study(mvp, folder, save_npz):
    recipe = {"views": {"use": "file", "path": save_npz(toy_data())}, "grid": {"model": ["prior"]}}
    (folder / "s.yaml").write_text(json.dumps(recipe))
    mvp("run", "s.yaml", "--out=s")
    (cell,) = Path("s").glob("prior-*")
    marker, first = json.loads((cell / "run.json").read_text()), (cell / "seed-0").stat().st_ino
    marker["identity"]["the source of the core"] = "earlier"
    (cell / "run.json").write_text(json.dumps(marker))
    cell.rename("s/prior-earlier")
    mvp("run", "s.yaml", "--out=s", "--keep-results")
    assert list(Path("s").glob("prior-*")) == [cell] and (cell / "seed-0").stat().st_ino == first


@pytest.mark.slow
def test_a_change_of_the_loop_outdates_a_folder(folder):
    shutil.copytree(Path(mvplatform.__file__).parent, folder / "mvplatform")
    script = f"import mvplatform; mvplatform.run({{'model': {SMALL}}}, data='yeast', out='r')"
    subprocess.run([sys.executable, "-c", script], check=True)
    loop = folder / "mvplatform/training/loop.py"
    loop.write_text(loop.read_text().replace("optimizer.step(total)", "pass"))
    again = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "the source of the core" in again.stderr


@pytest.mark.parametrize("split", ["holdout", "kfold"])
def test_a_new_metric_comes_from_the_saved_predictions(folder, split):
    recipe, data = {"model": SMALL, "split": split}, toy_data()
    first = fitted_at(mvplatform.run(recipe, data=data, out="r"))
    recipe["metrics"] = ["macro_auc"]
    added, fresh = mvplatform.run(recipe, data=data, out="r"), mvplatform.run(recipe, data=data)
    assert fitted_at(added) == first
    stored = json.loads((folder / "r/result.json").read_text())
    for key in ("metrics", "validation", "prior"):
        assert stored[key] == fresh.summary[key] and "macro_auc" in stored[key]


class Auc(Metric):
    name = "auc"

    def measure(self, outcome):
        return -1.0


class Reconstruction(Loss):
    name = "reconstruction"

    def forward(self, outputs, batch):
        return 0 * outputs["logits"].sum() + 7


def test_an_outside_name_wins_only_where_the_user_wrote_it(folder, plugin):
    options = {"data": toy_data(), "plugins": plugin(Auc, Reconstruction)}
    model = {"use": "dicnet", "widths": [8], "train": {"epochs": 1}}
    ours = mvplatform.run({"model": model}, out="ours", **options)
    assert ours.metrics["auc"]["mean"] > 0
    # The plugin changes neither the run's identity nor what its saved model needs.
    assert fitted_at(mvplatform.run({"model": model}, out="ours", data=toy_data())) == fitted_at(
        ours
    )
    assert mvplatform.load("ours").task == "multilabel"
    recipe = {"model": model | {"losses": ["reconstruction"]}, "metrics": ["auc"]}
    with pytest.warns(UserWarning, match="is taken from the plugin outside"):
        theirs = mvplatform.run(recipe, **options)
    assert (1, "loss.reconstruction", 7.0) in theirs.trials[0].curves
    assert theirs.metrics["outside:auc"]["mean"] == -1 and theirs.metrics["auc"]["mean"] > 0
    assert "outside" in theirs.record.plugins.values()


def test_a_saved_model_keeps_its_parts_when_a_plugin_takes_their_names(folder, plugin):
    prior = type("Prior", (Model,), {"name": "prior", "fit": None, "predict": None})
    mvplatform.run({"model": "prior"}, data=toy_data(), out="r")
    stored = next(Path(__file__).parent.glob("formats/1/*/study/prior-*"))
    for path in ("r", stored):
        assert mvplatform.load(path, plugins=plugin(prior)).pipeline.spec.plugin == "mvplatform"


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_of_transforms_and_model_transforms_wins(mvp, folder, order):
    layers = [{"transforms": ["hellinger"]}, {"model": {"transforms": ["minmax"]}}][::order]
    (folder / "a.yaml").write_text(json.dumps({"extends": "dmhnf_corel5k"} | layers[0]))
    (folder / "b.yaml").write_text(json.dumps({"extends": "a.yaml"} | layers[1]))
    printed = mvp("check", "b.yaml").stdout
    assert ("minmax" in printed, "hellinger" in printed) == (order == 1, order == -1)


def test_a_failed_cell_is_freed_before_the_next(folder, plugin):
    held, alive = [], []

    class Failing(Model):
        name = "failing"
        predict = None

        def fit(self, train, context):
            alive.append(sum(reference() is not None for reference in held))
            held.append(weakref.ref(self))
            return self.absent

    recipe = {"model": "failing", "grid": {"split.train": [0.5, 0.6, 0.7]}}
    gc.disable()
    try:
        with pytest.raises(RunError, match="absent"):
            mvplatform.study(recipe, data=toy_data(), plugins=plugin(Failing), out="s")
    finally:
        gc.enable()
    assert alive == [0, 0, 0]


def test_a_lack_of_memory_is_not_called_damage(folder, monkeypatch):
    mvplatform.run({"model": "prior"}, data=toy_data(), out="r")
    monkeypatch.setattr(Model, "restore", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(RunError, match="out of memory"):
        mvplatform.load("r")


def test_an_unfinished_task_stops_no_other_recipe(plugin):
    plugins = plugin(type("Draft", (mvplatform.Task,), {"name": "draft"}))
    result = mvplatform.run({"model": "prior"}, data=toy_data(), plugins=plugins)
    assert result.summary["task"] == "multilabel"


def test_a_saved_model_keeps_an_outside_task_that_has_a_built_in_name(folder, plugin):
    class Positive(mvplatform.resolve(mvplatform.Task, "regression").component):
        def link(self, logits):
            return logits.exp()

    recipe, data = {"task": "regression", "model": SMALL}, toy_data("regression")
    fitted = mvplatform.run(recipe, data=data, plugins=plugin(Positive)).trials[0].model
    for name, content in fitted.files().items():
        (folder / name).write_bytes(content)
    loaded = mvplatform.load(folder, plugins=plugin(Positive))
    assert type(loaded.rules) is Positive
    np.testing.assert_array_equal(loaded.predict(data), fitted.predict(data))


def test_the_hooks_of_a_plugin_are_no_part_of_its_fits(pulls):
    source, run = pulls
    first = fitted_at(run(out="r"))
    (source / "__init__.py").write_text(f"{HOOK}\ndef register_metrics(): return []\n")
    assert fitted_at(run(out="r")) == first


def test_a_module_that_a_fit_imports_late_or_from_a_bare_folder_counts(pulls, folder):
    source, run = pulls
    (folder / "pulls_shared").mkdir()
    (shared := folder / "pulls_shared/sizes.py").write_text("SIZE = 1\n")
    late = "from pulls_shared.sizes import SIZE; return SIZE *"
    (source / "loss.py").write_text(LOSS.replace("return", late))
    run(out="r")
    shared.write_text("SIZE = 20\n")
    with pytest.raises(UserError, match="source of pull"):
        run(out="r")


def test_what_a_notebooks_component_calls_counts(folder, plugin, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    cells = LOSS.replace("from . import helper", "def factor(): return 1")

    def run(text):
        exec(text.replace("helper.FACTOR", "factor()"), vars(notebook))
        recipe = {"model": SMALL | {"losses": ["pull"]}}
        return mvplatform.run(recipe, data=toy_data(), plugins=plugin(notebook.Pull), out="r")

    assert fitted_at(run(cells)) == fitted_at(run(f"# Again.\n{cells}\nother = 3"))
    with pytest.raises(UserError, match="source of pull"):
        run(cells.replace("return 1", "return 2"))


def test_a_saved_model_keeps_its_reader_where_two_take_a_path(plugin, save_npz):
    members = {"name": "rival", "suffixes": (".npz",), "read": None}
    options = {"data": save_npz(toy_data()), "plugins": plugin(type("Rival", (Reader,), members))}
    with pytest.raises(UserError, match="npz and rival both take"):
        mvplatform.run({"model": "prior"}, **options)
    result = mvplatform.run({"model": "prior"}, set={"views.reader": "npz"}, **options)
    assert result.trials[0].model.predict(options["data"]).shape == (120, 4)


def test_an_unused_namesake_changes_neither_identity_nor_protocol(plugin):
    namesakes = plugin(
        type("Holdout", (mvplatform.Splitter,), {"name": "holdout"}),
        type("Standardize", (mvplatform.Transform,), {"name": "standardize"}),
    )
    first, second = (
        mvplatform.run({"model": SMALL}, data=toy_data(), plugins=plugins).summary
        for plugins in ([], namesakes)
    )
    assert (first["identity"], first["protocol"]) == (second["identity"], second["protocol"])
