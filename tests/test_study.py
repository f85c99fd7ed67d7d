import json
import os
import random
import secrets
import signal
import subprocess
import sys
import time
from collections import Counter
from types import SimpleNamespace

import pytest

import mvplatform
from mvplatform import Transform, hookimpl
from mvplatform.testing import toy_data
from mvplatform.tracking import open_store

STUDY = """
extends: protocol_yeast
seeds: [0, 1]
grid:
  model: [prior, {use: network, width: 8, train: {epochs: 4}}]
  corruptors.missing_views.rate: [0.1, 0.3]
"""


@pytest.fixture
def study(folder):
    (folder / "s.yaml").write_text(STUDY)
    return folder / "runs/s"


def summaries(path):
    cells = json.loads((path / "study.json").read_text())["cells"]
    return [json.loads((path / cell["folder"] / "result.json").read_text()) for cell in cells]


def predictions(path):
    return {
        str(file.relative_to(path)): file.read_bytes()
        for file in path.glob("*/seed-*/predictions.csv")
    }


def statuses():
    client = open_store()
    return Counter(
        run.info.status
        for run in client.search_runs([client.get_experiment_by_name("s").experiment_id])
    )


def test_a_study_of_one_seed_prints_no_deviation(mvp, folder):
    (folder / "one.yaml").write_text("views: yeast\nmodel: prior\ngrid: {split.train: [0.5, 0.7]}")
    printed = mvp("run", "one.yaml", "--seeds=0").stdout
    assert "test rows" in printed and "±" not in printed


def test_cells_are_paired_and_only_new_ones_run(mvp, study):
    table = [line.split() for line in mvp("run", "s.yaml").stdout.splitlines()]
    assert ["model", "missing_views.rate", "ap"] in [row[:3] for row in table]
    assert next(row for row in table if row[:2] == ["network", "0.3"])[3] == "±"
    results = summaries(study)
    assert [tuple(r["cell"].values()) for r in results] == [
        ("prior", 0.1),
        ("prior", 0.3),
        ("network", 0.1),
        ("network", 0.3),
    ]
    assert results[0]["masks"] == results[2]["masks"] != results[3]["masks"]
    before = {file: file.stat().st_mtime_ns for file in study.glob("*/seed-*")}
    mvp(
        "run",
        "s.yaml",
        "--seeds=0,1,2",
        "--set=grid.corruptors.missing_views.rate=[0.1, 0.3, 0.30, 0.5]",
    )
    assert all(file.stat().st_mtime_ns == written for file, written in before.items())
    assert statuses() == {"FINISHED": 6 * 4} and len(summaries(study)) == 8
    alone = mvplatform.run(next(study.glob("network-*/recipe.yaml")))
    assert alone.metrics in [result["metrics"] for result in summaries(study)]


def test_one_failing_cell_stops_no_other(mvp, study):
    grid = "--set=grid={model: [{use: network, train: {lr: 1e30}}, prior]}"
    message = mvp("run", "s.yaml", grid, status=1).stderr
    assert "2 of 4 cells failed" in message and "'cross_entropy' became" in message
    assert len(list(study.glob("prior-*/result.json"))) == 2
    assert statuses() == {"FINISHED": 6, "FAILED": 4}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("grid.model.widht=[1, 2]", "model.widht: no such key"),
        ("grid.corruptors.missing_view.rate=[0.1]", "Did you mean 'missing_views'"),
        ("grid.corruptors.missing_views.rate=[0.1, 7]", "got 7"),
        ("grid.select_views=[[0, 1], [0]]", "highest possible rate"),
        (f"grid={{a: {list(range(100))}, b: {list(range(100))}}}", "40,000 cells"),
        ("grid.seeds=[1]", "no axis"),
        ("grid.transductive=true", "should be a list"),
        ("corruptors.missing_views.rate=0.5", "also set by the grid"),
    ],
    ids=range(8),
)
def test_a_bad_grid_is_refused_before_anything_runs(mvp, study, change, cause):
    assert cause in mvp("run", "s.yaml", "--set", change, status=2).stderr
    assert not study.exists()


def test_a_grid_over_what_a_fold_file_fixes_is_refused(mvp, study):
    mvp("run", "s.yaml", "--set=grid=null", "--set=model=prior", "--export-folds=f.mat")
    message = mvp("run", "s.yaml", "--folds=f.mat", status=2).stderr
    assert "fixes corruptors.missing_views.rate" in message and not study.exists()


def test_an_option_reaches_into_the_components_of_a_grid():
    recipe = {"grid": {"model": ["network", {"use": "dmhnf", "train": {"epochs": 9}}]}}
    results = mvplatform.study(recipe, data=toy_data(), set={"model.train.epochs": 1})
    assert [result.summary["chosen"] for result in results] == [[{"epoch": 1}]] * 2


def test_the_stored_recipe_finds_the_files_that_its_grid_extends(mvp, folder):
    (folder / "quickstart.yaml").write_text("{views: yeast, model: prior}")
    (folder / "mine.yaml").write_text("grid: {extends: [quickstart.yaml]}")
    mvp("run", "mine.yaml")
    assert "use: prior" in mvp("check", "runs/mine/recipe.yaml").stdout


def test_noise_that_a_fold_file_fixes_cannot_vary(mvp):
    noisy = ["run", "quickstart", "--set=corruptors=[label_noise]", "--set=model=prior"]
    mvp(*noisy, "--export-folds=f.mat")
    assert "label_noise (from the fold file)" in mvp(*noisy, "--folds=f.mat").stdout
    grid = "--set=grid.corruptors.label_noise.rate=[0.1, 0.3]"
    assert "cannot vary" in mvp(*noisy, "--folds=f.mat", grid, status=2).stderr


def test_axes_of_recipes_variants_and_data():
    grid = {
        "extends": ["quickstart", "example_plain_graph"],
        "variant": {"as is": {}, "narrow": {"model.width": 4, "model.dropout": 0.0}},
    }
    results = mvplatform.study({"model": {"train": {"epochs": 1}}, "grid": grid}, data=toy_data())
    found = [
        (r.summary["model"], r.summary["cell"]["variant"], r.summary["settings"]["model.width"])
        for r in results
    ]
    assert found == [
        ("network", "as is", 256),
        ("network", "narrow", 4),
        ("dmhnf", "as is", 256),
        ("dmhnf", "narrow", 4),
    ]
    results = mvplatform.study({"model": "prior", "grid": {"views": ["yeast", "handwritten"]}})
    assert [result.summary["task"] for result in results] == ["multilabel", "classification"]


def test_common_work_is_done_once(monkeypatch):
    from mvplatform.nn import neighbours

    calls, search = Counter(), neighbours._exact

    class Counted(Transform):
        name = "counted"

        def fit(self, view):
            calls["fit"] += 1
            return {}

        def apply(self, view, fitted):
            return view

    def counted_search(points, k, queries):
        calls["search"] += queries is None
        return search(points, k, queries)

    monkeypatch.setattr(neighbours, "_exact", counted_search)
    model = {"use": "network", "graph": "knn_graph", "train": {"epochs": 1}}
    recipe = {"transforms": ["counted"], "model": model, "grid": {"model.width": [2, 3, 4]}}
    plugin = SimpleNamespace(register_transforms=hookimpl(lambda: [Counted]))
    mvplatform.study(recipe, data=toy_data(), plugins=[plugin])
    assert calls == {"fit": 3, "search": 3}


def children_of(pid, marker):
    listed = subprocess.run(
        ["ps", "-ww", "-eo", "pid=,sid=,args="], capture_output=True, text=True, check=True
    )
    rows = (line.split(None, 2) for line in listed.stdout.splitlines())
    return [
        int(child) for child, session, command in rows if int(session) == pid and marker in command
    ]


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.mark.slow
def test_jobs_give_the_same_files_and_a_killed_worker_fails_one_cell(mvp, spawn, study, folder):
    mvp("run", "s.yaml", "--out=serial")
    process = spawn("run", "s.yaml", "--jobs=2")
    os.kill(wait_for(lambda: children_of(process.pid, "spawn_main"))[0], signal.SIGKILL)
    assert process.wait() == 1 and "1 of 4 cells failed" in process.stdout.read()
    assert spawn("run", "s.yaml", "--jobs=2").wait() == 0
    assert predictions(study) == predictions(folder / "serial")


@pytest.mark.slow
def test_kills_at_fifty_random_moments(mvp, spawn, study, folder, monkeypatch):
    seeds = "--seeds=" + ",".join(map(str, range(40)))
    mvplatform.study("s.yaml", seeds=range(40), out="whole")
    rng, finished = random.Random(0), {}
    for _ in range(50):
        process = spawn("run", "s.yaml", seeds)
        # Count from the first report of a seed, so that kills land in the work, not in start-up.
        while "seed" not in (line := process.stdout.readline()) and line:
            pass
        while len(list(study.glob("*/seed-*"))) == len(finished) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.15))
        process.kill()
        process.wait()
        now = {file: file.stat().st_mtime_ns for file in study.glob("*/seed-*")}
        assert finished.items() <= now.items()
        finished = now
    mvp("run", "s.yaml", seeds)
    assert predictions(study) == predictions(folder / "whole")
    assert statuses() == {"FINISHED": 4 * 41} and not list(study.rglob(".partial*"))


@pytest.mark.slow
def test_ray_repeats_the_seed_of_a_killed_worker(
    mvp, spawn, study, folder, free_port, save_npz, tmp_path_factory, monkeypatch
):
    pytest.importorskip("ray")
    data = [
        "--data",
        save_npz(toy_data(missing=0)),
        "--set=grid.model=[{use: network, train: {epochs: 300, patience: null}}]",
    ]
    mvp("run", "s.yaml", *data, "--out=serial")
    options = f"--head --block --num-cpus=2 --port={free_port} --node-ip-address=127.0.0.1"
    options += " --include-dashboard=false --disable-usage-stats"
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps Ray on loopback.
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    # Without this file in its home, Ray's head asks the clouds' metadata addresses where it runs.
    home = tmp_path_factory.mktemp("cluster")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    # The cluster starts elsewhere, so its workers cannot read the driver's relative paths.
    head = subprocess.Popen(
        [sys.executable, "-m", "ray.scripts.scripts", "start", *options.split()],
        cwd=home,
        env=os.environ | {"HOME": str(home)},
        start_new_session=True,
    )
    try:
        wait_for(lambda: children_of(head.pid, "raylet/raylet") or head.poll())
        process = spawn("run", "s.yaml", *data, f"--ray=127.0.0.1:{free_port}")
        os.kill(wait_for(lambda: children_of(head.pid, "ray::_run_remote"))[0], signal.SIGKILL)
        assert process.wait() == 0, process.stdout.read()
    finally:
        for pid in children_of(head.pid, ""):
            os.kill(pid, signal.SIGKILL)
        head.wait()
    assert predictions(study) == predictions(folder / "serial") != {}


def cells_of(grid, **keys):
    from mvplatform.recipe.grid import expand
    from mvplatform.recipe.recipe import compose
    from mvplatform.registry import installed

    cells = expand(compose({"grid": grid}, **keys), installed())
    return {tuple(cell.coordinates.values()): cell.recipe for cell in cells}


def test_a_method_has_settings_of_its_own_on_each_data_set():
    wide = {"yeast": {"model.width": 4, "seeds": [7]}, "corel5k": {"model": {"width": 6}}}
    methods = {
        "floor": {"model": "prior", "for": {"corel5k": "skip"}},
        "mine": {"model": "network", "model.width": 8, "for": wide},
    }
    grid = {"method": methods, "views": ["yeast", "corel5k", "handwritten"]}
    cells = cells_of(grid)
    assert [data for method, data in cells if method == "floor"] == ["yeast", "handwritten"]
    assert [cells["mine", data].model.settings.width for data in grid["views"]] == [4, 6, 8]
    assert (cells["mine", "yeast"].seeds, cells["floor", "yeast"].seeds) == ([7], [0])
    assert cells_of(grid, seeds=[1])["mine", "yeast"].seeds == [1]


def test_a_swept_setting_outlives_a_model_that_for_replaces():
    method = {"mine": {"model": "network", "for": {"yeast": {"model": "dmhnf"}}}}
    cells = cells_of({"views": ["yeast"], "method": method, "model.width": [4]})
    assert [(x.model.use, x.model.settings.width) for x in cells.values()] == [("dmhnf", 4)]


def test_a_method_extends_the_recipe_of_each_data_set(mvp, folder):
    for name, width in {"mine_yeast": 4, "mine_corel5k": 6, "other": 8}.items():
        (folder / f"{name}.yaml").write_text(f"model: {{use: network, width: {width}}}")
    method = {"mine": {"extends": "mine_{views}", "for": {"espgame": {"extends": "other"}}}}
    cells = cells_of({"views": ["yeast", "corel5k", "espgame"], "method": method})
    assert [recipe.model.settings.width for recipe in cells.values()] == [4, 6, 8]
    (folder / "s.yaml").write_text(
        "grid: {views: [yeast], method: {a: {extends: 'mine_{views}', model.train.epochs: 1}}}"
    )
    mvp("run", "s.yaml")
    assert "width: 4" in mvp("check", "runs/s/recipe.yaml").stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"for": {"yeest": {}}}, "Did you mean 'yeast'"),
        ({"for": ["yeast"]}, "should map values of another axis"),
        ({"for": {"yeast": "drop"}}, "should map values of another axis"),
        ({"for": {"prior": {"views": "corel5k"}}}, "which is an axis"),
        ({"for": {"yeast": "skip"}}, "skips all"),
        ({"model.width": 4}, "put it under `for`"),
        ({"extends": "dmhnf_{data}"}, "no recipe file or shipped recipe 'dmhnf_{data}'"),
    ],
    ids=range(7),
)
def test_mistakes_in_settings_for_some_cells_are_explained(changes, cause):
    with pytest.raises(mvplatform.UserError, match=cause):
        cells_of({"views": ["yeast"], "model": ["prior", "network"], "variant": {"a": changes}})


def test_imports_are_charged_to_no_cell_and_shared_work_to_each(folder, monkeypatch):
    """The clocks are moved by hand, so the machine's load makes no difference."""
    jumps = SimpleNamespace(seconds=0)
    for name in ("perf_counter", "process_time"):
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda real=real: real() + jumps.seconds)
    monkeypatch.setitem(sys.modules, "jumps", jumps)
    monkeypatch.syspath_prepend(folder)
    (folder / "heavy_library.py").write_text("import jumps; jumps.seconds += 100_000")

    class Slow(Transform):
        name = "slow"

        def fit(self, view):
            import heavy_library  # noqa: F401

            jumps.seconds += 1000
            return {}

        def apply(self, view, fitted):
            return view

    model = {"use": "network", "train": {"epochs": 1}}
    recipe = {"transforms": ["slow"], "model": model, "grid": {"model.width": [2, 3]}}
    plugin = SimpleNamespace(register_transforms=hookimpl(lambda: [Slow]))
    results = mvplatform.study(recipe, data=toy_data(), plugins=[plugin])
    assert jumps.seconds == 103_000
    for result in results:
        times = {key: round(x.mean, -3) for key, x in result.record.seconds.items()}
        assert times == {"fit": 3000, "total": 3000, "cpu": 3000}
