import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text

import mvplatform
from mvplatform.testing import toy_data
from mvplatform.tracking import open_store
from mvplatform_toolkit import plot

RATE = "corruptors.missing_views.rate"


def figures(path="runs", kinds=("scores",), **options):
    return plot(path, figures=kinds, **options)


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
    drawn = figures("run", ["curves", "diagnostics"])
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
    clusters, classes = (axes.collections[0] for axes in plot("run")["clusters"].axes)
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
    assert run.info.status == "FINISHED"
    assert logged == [f"figures/{x}.png" for x in ("ap-against-seconds", "ap-bars", "curves")]


def test_figures_outlive_a_broken_store(recipe, mvp, folder):
    mvplatform.run(recipe(), out="run")
    (folder / "mlflow.db").write_text("not a database, and longer than its header would be" * 9)
    assert "MLflow failed" in mvp("plot", "run", "--format=svg", "--figure=curves").stderr
    assert (folder / "run/figures/curves.svg").exists()


def test_compare_draws_too(result, mvp, folder):
    sweep(result)
    mvp("compare", "--plot", "out", "--metric", "seconds")
    assert (folder / "out/seconds-by-missing_views.rate.pdf").read_bytes().startswith(b"%PDF")


def test_a_run_with_nothing_to_draw_says_so(result, mvp):
    result("run", "a", [0.5])
    assert "nothing to draw" in mvp("plot", "run", status=2).stderr


def test_score_against_time_names_each_method_and_joins_the_unbeaten(result):
    for model, ap, seconds in [("a", 0.5, 1), ("b", 0.7, 10), ("c", 0.699, 11), ("d", 0.8, 100)]:
        result(f"runs/{model}", model, [ap], seconds=seconds)
    figure = figures(kinds=["time"], time="cpu")["ap-against-cpu_seconds"]
    (axes,) = figure.axes
    assert axes.lines[0].get_xydata().tolist() == [[3, 0.5], [30, 0.7], [300, 0.8]]
    assert {x.get_text(): x.xy for x in axes.texts}["c"] == (33, 0.699)
    boxes = [Text.get_window_extent(text) for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 4


def test_a_name_among_crowded_dots_cannot_be_taken_for_that_of_another(result):
    crowd = [("naim3l", 0.7219, 0.53), ("glocal", 0.7222, 0.63), ("cdmm", 0.7198, 0.53)]
    others = [("prior", 0.6875, 0.02), ("dm2l", 0.722, 0.22), ("network", 0.7309, 0.68)]
    for model, ap, seconds in [*crowd, *others, ("dicnet", 0.7437, 5.2)]:
        result(f"runs/{model}", model, [ap - 0.01, ap + 0.01], seconds=seconds)
    figure = figures(kinds=["time"])["ap-against-seconds"]
    (axes,) = figure.axes
    dots = axes.transData.transform([text.xy for text in axes.texts])
    for own, (text, drawn) in enumerate(zip(axes.texts, axes.containers, strict=True)):
        box = Text.get_window_extent(text)
        nearest = np.linalg.norm(dots - dots.clip(box.min, box.max), axis=1).argmin()
        assert nearest == own or text.arrow_patch.get_visible()
        assert text.get_color() == drawn[0].get_color()
    assert len({text.get_color() for text in axes.texts}) == 7
    assert figure.get_figwidth() == 3.3


def test_the_few_curves_of_a_large_study_differ_in_colour(recipe):
    priors = {f"prior {number}": {"model": "prior"} for number in range(6)}
    methods = {"first": {}, **priors, "last": {"model.width": 4}}
    mvplatform.study(recipe(grid={"method": methods}), out="runs")
    first, last = figures(kinds=["curves"])["curves"].axes[0].lines
    assert first.get_color() != last.get_color()


@pytest.mark.parametrize(
    ("sets", "bars", "difference"), [(6, [[1, 2], [2, 3], [3, 4]], "1.91"), (2, [[1, 4]], "3.32")]
)
def test_the_critical_difference_diagram(result, sets, bars, difference):
    """Demsar's table gives q = 2.569 for four methods."""
    for data in range(sets):
        for at, model in enumerate("dcba"):
            result(f"runs/{data}{model}", model, [0.1 * at], data=f"set{data}")
    (axes,) = figures(kinds=["ranks"])["ap-ranks"].axes
    *names, caption = (text.get_text() for text in axes.texts)
    assert names == ["a (1.00)", "b (2.00)", "c (3.00)", "d (4.00)"]
    assert caption.startswith(f"CD = {difference}, N = {sets}")
    assert [list(x.get_xdata()) for x in axes.lines if x.get_linewidth() > 2] == bars


def test_the_look_follows_the_options_and_a_style_file(result, mvp, folder):
    sweep(result)
    (folder / "my.mplstyle").write_text(
        "font.size: 11\nfigure.figsize: 4, 3\naxes.prop_cycle: cycler(color=['red', 'blue'])"
    )
    look = {"title": "", "ylabel": r"$\alpha$", "legend": "inside", "font": "STIXGeneral"}
    names = {"a": "$Ours", RATE: "Share"}
    (figure,) = figures(style="my.mplstyle", rename=names, order=["b"], **look).values()
    (axes,) = figure.axes
    assert (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) == ("", "Share", r"$\alpha$")
    assert [x.get_text() for x in axes.get_legend().texts] == ["b (transductive)", "$Ours"]
    assert [line.get_color() for line in axes.lines] == ["red", "blue"]
    assert (*figure.get_size_inches(), axes.xaxis.label.get_size()) == (4, 3, 11)
    figure.savefig("mine.pdf")
    saved = (folder / "mine.pdf").read_bytes()
    assert b"STIXGeneral" in saved and b"DejaVuSans " not in saved and b"Type3" not in saved
    mvp("plot", "runs", "--figure=scores", "--size=3x2", "--format=png", "--no-track")
    assert imread("runs/figures/ap-by-missing_views.rate.png").shape[:2] == (400, 600)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--size=wide", "takes inches"),
        ("--size=3000x2", "0.5 to 40 inches"),
        ("--font=STIXGeneril", "Did you mean 'STIXGeneral'"),
        ("--style=gplot", "Did you mean 'ggplot'"),
        ("--style=bad.mplstyle", "bad.mplstyle is not a matplotlib style"),
        (r"--title=$\nothing$", "Cannot typeset"),
        ("--figure=ranks", "needs three methods"),
    ],
)
def test_mistakes_in_the_look_are_explained(result, mvp, folder, option, message):
    sweep(result)
    (folder / "bad.mplstyle").write_text("font.size: enormous")
    assert message in mvp("plot", "runs", option, status=2).stderr


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_any_task_has_an_embedding_of_its_test_rows(recipe, folder, task):
    data = toy_data(task, 60)
    tested = mvplatform.run(recipe(data=data), set={"model.width": 2}, out="run").record.rows[0]
    figure = figures("run", ["embedding"])["embedding"]
    assert figure.axes[0].collections[0].get_offsets().shape == (tested["test"], 2)
    names = mvplatform.load("run").names
    if task == "regression":
        assert figure.axes[1].get_ylabel() == names[0]
    else:
        assert {x.get_text() for x in figure.legends[0].texts} <= set(names)
    (folder / "tiny.npz").unlink()
    with pytest.raises(mvplatform.UserError, match=r"tiny\.npz"):
        figures("run", ["embedding"])
    assert "curves" in plot("run")
