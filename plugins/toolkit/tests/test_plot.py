from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import mvplatform
from mvplatform.testing import toy_data
from mvplatform.tracking import open_store
from mvplatform_toolkit.compare.comparison import Comparison
from mvplatform_toolkit.compare.results import Results
from mvplatform_toolkit.figures import output

RATE = "corruptors.missing_views.rate"


def figures(path="runs"):
    return dict(output.of_folder(Comparison(Results.read([Path(path)], (), False)), ()))


def sweep(result, data="toy"):
    for rate in (0.5, 0.1):
        for model, level in (("a", 0.9), ("b", 0.7)):
            values = [level - rate - 0.01, level - rate, level - rate + 0.01]
            place = {"protocol": str(rate), "settings": {RATE: rate, "transductive": model == "b"}}
            result(f"runs/{data}{model}{rate}", model, values, data=data, **place)


def test_a_rate_gives_lines_with_bands_and_a_panel_for_each_data_set(result):
    sweep(result)
    sweep(result, "other")
    ((name, figure),) = figures().items()
    assert name == "ap-by-missing_views.rate"
    assert [axes.get_title() for axes in figure.axes] == ["other", "toy"]
    assert [text.get_text() for text in figure.legends[0].texts] == ["a", "b (transductive)"]
    axes = figure.axes[0]
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([[0.1, 0.8], [0.5, 0.4]]))
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.39, 0.81))


def test_variants_that_set_a_rate_give_lines_too(result):
    for level, rate in (("few", 0.1), ("many", 0.5)):
        result(
            f"runs/{level}", "a", [0.5], protocol=level, settings={RATE: rate}, cell={"gaps": level}
        )
    (axes,) = figures()["ap-by-missing_views.rate"].axes
    assert (axes.get_title(), list(axes.lines[0].get_xdata())) == ("toy", [0.1, 0.5])


def test_two_settings_give_a_map_with_gaps_for_absent_cells(result):
    for k, lr, ap in [(5, 0.1, 0.1), (5, 0.01, 0.2), (10, 0.1, 0.3)]:
        result(f"runs/{ap}", "a", [ap], cell={"model.k": k, "model.train.lr": lr})
    axes = figures()["ap-by-k-and-lr"].axes[0]
    assert axes.images[0].get_array().tolist() == [[0.2, 0.1], [None, 0.3]]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("k", "lr")


def test_variants_give_bars_from_the_prior(result):
    for variant, ap in (("full", [0.6, 0.8]), ("no filter", [0.5, 0.5])):
        floor = {"ap": {"mean": 0.4, "std": 0.0, "values": [0.4, 0.4]}}
        result(f"runs/{variant}", "a", ap, cell={"variant": variant}, prior=floor)
    axes = figures()["ap-bars"].axes[0]
    assert [text.get_text() for text in axes.get_yticklabels()] == ["full", "no filter"]
    assert [(bar.get_x(), bar.get_width()) for bar in axes.patches] == [
        pytest.approx((0.4, 0.3)),
        pytest.approx((0.4, 0.1)),
    ]


def test_variants_that_change_the_data_share_one_panel(result):
    for views in ("left", "right"):
        result(f"runs/{views}", "a", [0.5], fingerprint=views, cell={"kept": views})
    (axes,) = figures()["ap-bars"].axes
    assert [text.get_text() for text in axes.get_yticklabels()] == ["toy, left", "toy, right"]


def test_diagnostics_are_drawn_by_shape_with_their_names(recipe, mvp, folder):
    mvplatform.run(recipe(), seeds=[0, 1], out="run")
    for seed in (0, 1):
        arrays = {"view_weights": np.arange(3) + seed, "noise": np.eye(4) + 0.1, "wide": np.eye(30)}
        np.savez(f"run/seed-{seed}/diagnostics.npz", miss_rate=np.float32(0.2), **arrays)
    drawn = figures("run")
    assert set(drawn) == {"curves", "estimates", "view_weights", "noise", "wide"}
    weights = drawn["view_weights"].axes[0]
    assert [bar.get_width() for bar in weights.patches] == [0.5, 1.5, 2.5]
    assert weights.get_yticklabels()[2].get_text() == "view2"
    noise = drawn["noise"].axes[0]
    assert (noise.images[0].get_clim(), noise.get_title()[-4:]) == ((0, 0.1), "1.1)")
    assert [len(line.get_xdata()) for line in drawn["curves"].axes[0].lines] == [4, 4]
    (folder / "run/seed-1/diagnostics.npz").write_text("<html>")
    assert "diagnostics.npz is damaged" in mvp("plot", "run", "--format=png", status=2).stderr


def test_clusters_take_the_colours_of_their_classes(recipe):
    name = recipe(data=toy_data("clustering", 24), task="clustering")
    mvplatform.run(name, set={"model.losses": ["reconstruction"]}, out="run")
    arrays = dict(np.load("run/seed-0/diagnostics.npz"))
    arrays["embedding_clusters"] = (arrays["embedding_classes"] + 1) % 4
    np.savez("run/seed-0/diagnostics.npz", **arrays)
    clusters, classes = (axes.collections[0] for axes in figures("run")["clusters"].axes)
    assert clusters.get_offsets().shape == (24, 2)
    assert len(np.unique(classes.get_facecolors(), axis=0)) == 4
    assert np.array_equal(clusters.get_facecolors(), classes.get_facecolors())


def test_a_study_is_drawn_into_its_folder_and_logged_once(recipe, mvp, folder):
    variants = {"$x^": {"model.width": 4}, "../b": {"model.width": 6}}
    mvp("run", recipe(grid={"variant": variants}), "--out", "study")
    for _ in range(2):
        mvp("plot", "study", "--format", "png")
    assert imread("study/figures/ap-bars.png").std() > 0.05
    client = open_store()
    experiment = client.get_experiment_by_name("tiny").experiment_id
    (run,) = client.search_runs([experiment], "attributes.run_name = 'figures'")
    logged = [file.path for file in client.list_artifacts(run.info.run_id, "figures")]
    assert (run.info.status, logged) == ("FINISHED", ["figures/ap-bars.png", "figures/curves.png"])


def test_figures_outlive_a_broken_store(recipe, mvp, folder):
    mvplatform.run(recipe(), out="run")
    (folder / "mlflow.db").write_text("not a database, and longer than its header would be" * 9)
    assert "MLflow failed" in mvp("plot", "run", "--format", "svg").stderr
    assert (folder / "run/figures/curves.svg").exists()


def test_compare_draws_too(result, mvp, folder):
    sweep(result)
    mvp("compare", "--plot", "out", "--metric", "seconds")
    assert (folder / "out/seconds-by-missing_views.rate.pdf").read_bytes().startswith(b"%PDF")


def test_a_run_with_nothing_to_draw_says_so(result, mvp):
    result("run", "a", [0.5])
    assert "nothing to draw" in mvp("plot", "run", status=2).stderr
