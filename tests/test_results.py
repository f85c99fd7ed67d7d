"""`mvplatform.results`, and metrics that are computed after a run."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import mvplatform
from mvplatform import Metric, UserError, hookimpl
from mvplatform.testing import toy_data

NETWORK = {"use": "network", "width": 4, "train": {"epochs": 2}}


@pytest.fixture
def run(save_npz):
    def call(out="runs/a", **keys):
        recipe = {"model": NETWORK, "seeds": [0, 1]} | keys
        return mvplatform.study(recipe, data=save_npz(toy_data()), out=out)

    return call


def test_a_row_for_each_run_seed_and_metric(run):
    first, _ = run(grid={"model.dropout": [0.0, 0.5]})
    frame = mvplatform.results("runs/a")
    assert list(frame) == [
        "data",
        "model",
        "model.dropout",
        "seed",
        "masks",
        "metric",
        "value",
        "folder",
    ]
    assert len(frame) == 2 * 2 * (len(first.metrics) + 3)
    ap = frame.query("metric == 'ap'").pivot(index="masks", columns="model.dropout", values="value")
    assert ap.shape == (2, 2) and sorted(ap[0.0]) == sorted(first.metrics["ap"]["values"])
    held_out = mvplatform.results(metrics=["ap"], validation=True)
    assert list(held_out.value[:2]) == first.summary["validation"]["ap"]["values"]


def test_separate_runs_get_a_column_for_what_differs(run):
    run()
    run("runs/b", model=NETWORK | {"width": 6})
    assert list(mvplatform.results(metrics=["seconds"])["model.width"]) == [4, 4, 6, 6]


@pytest.mark.parametrize("validation", [False, True])
def test_a_new_metric_equals_one_that_the_run_measured(run, folder, mvp, validation):
    run()
    run("with", metrics=["macro_auc", "map"])
    before = (folder / "runs/a/result.json").read_bytes()
    options = {"metrics": ["macro_auc", "map"], "validation": validation}
    late, early = (mvplatform.results(x, **options).value for x in ("runs", "with"))
    assert list(late) == pytest.approx(list(early)) and len(late) == 4
    assert "macro AUC" in mvp("compare", "--metric=macro_auc").stdout
    assert (folder / "runs/a/result.json").read_bytes() == before


def test_what_keeps_a_metric_from_being_computed_is_named(run, folder, save_npz):
    def refused(message, metric="map"):
        with pytest.raises(UserError, match=message):
            mvplatform.results(metrics=[metric])

    run()
    refused("'nmi' does not serve the task multilabel", "nmi")
    refused("Did you mean 'macro_auc'", "macro_uac")
    (folder / "data.npz").rename("moved.npz")
    refused(r"map for runs.a: .*data\.npz.* correct the path in runs.a.recipe\.yaml")
    assert len(mvplatform.results(metrics=["ap"])) == 2
    save_npz(toy_data(seed=1))
    refused(r"The data 'data\.npz' has changed since the run")
    recipe = folder / "runs/a/recipe.yaml"
    recipe.write_text(recipe.read_text().replace("data.npz", "moved.npz"))
    assert len(mvplatform.results(metrics=["map"])) == 2
    (folder / "runs/a/seed-1/predictions.csv").unlink()
    refused(r"seed-1.predictions\.csv is gone")


def test_a_study_of_the_first_release_takes_a_new_metric():
    study = Path(__file__).with_name("formats") / "1/multilabel/study"
    scores = mvplatform.results(study, metrics=["macro_auc"])
    assert scores.folder.nunique() == len(list(study.glob("*/run.json")))
    assert scores.value.between(0, 1).all()


def test_saved_clusters_give_no_metric_of_their_scores(folder):
    class Confidence(Metric):
        name = "confidence"
        target_kinds = ("none",)

        def measure(self, outcome):
            return outcome.scores.max(1).mean()

    plugins = [SimpleNamespace(register_metrics=hookimpl(lambda: [Confidence]))]

    def run(out, *metrics):
        model = NETWORK | {"losses": ["reconstruction"]}
        recipe = {"task": "clustering", "model": model, "metrics": list(metrics)}
        return mvplatform.run(recipe, data=toy_data("clustering", 40), plugins=plugins, out=out)

    run("without")
    with pytest.raises(UserError, match="holds only its decisions"):
        run("without", "confidence")
