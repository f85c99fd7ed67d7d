"""`mvp compare --paper`, and LaTeX that fits the page."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

import mvplatform
from mvplatform.records import Spread
from mvplatform.testing import toy_data
from mvplatform_toolkit import plot, table

NOISE = np.array([0.002, -0.001, 0.001, -0.002])
MEANS = {"one": {"a": 0.5, "b": 0.7, "c": 0.6}, "two": {"a": 0.4, "b": 0.3, "c": 0.4001}}


@pytest.fixture
def study(result):
    for data, means in MEANS.items():
        for at, (model, mean) in enumerate(means.items()):
            ap = mean + np.roll(NOISE, at)
            scores = {"ap": ap, "error": 1 - ap}
            metrics = {name: Spread.of(x.tolist()).model_dump() for name, x in scores.items()}
            about = {"metrics": metrics, "lower_is_better": ["error"], "data": data}
            result(f"runs/{data}{model}", model, ap.tolist(), **about)


def rows(*folders, **options):
    text = table(*folders, paper=True, format="markdown", deviation=False, **options)
    lines = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return [[cell.replace("</ins>", "").replace("<ins>", "_") for cell in row] for row in lines]


def test_best_second_significance_and_ranks(study):
    assert rows() == [
        ["Data set", "Metric", "a", "b", "c"],
        ["one", "AP", "0.500 •", "**0.700**", "_0.600 •"],
        ["", "error ↓", "0.500 •", "**0.300**", "_0.400 •"],
        ["two", "AP", "**0.400**", "0.300 •", "**0.400**"],
        ["", "error ↓", "**0.600**", "0.700 •", "**0.600**"],
        ["Average rank", "AP", "2.50", "_2.00", "**1.50**"],
        ["", "error", "2.50", "_2.00", "**1.50**"],
    ]
    p = stats.friedmanchisquare(*([x[model] for x in MEANS.values()] for model in "abc")).pvalue
    assert f"p = {p:.3f} for AP, error." in table(paper=True)


def test_the_note_says_which_tests_the_correction_covers(study):
    assert "Holm's correction for all pairs in each row" in table(paper=True)
    assert "Holm's correction in each row" in table(paper=True, against="a")


def test_a_table_of_one_metric_has_no_row_for_data_without_it(study, result):
    result("runs/three", "a", [0.5], data="three")
    ap, error = table(pivot=True).split("\nerror\n")
    assert "three" in ap and "three" not in error


def test_one_name_needs_no_list(study):
    assert rows(metrics="error", order="rank") == rows(metrics=["error"], order=["rank"])
    assert set(mvplatform.results(metrics="cpu_seconds").metric) == {"cpu_seconds"}
    assert list(plot(metrics="error", figures="ranks")) == ["error-ranks"]


def test_one_data_set_ranks_the_methods_over_its_metrics(study):
    ranks = rows("runs/onea", "runs/oneb", "runs/onec")[-1]
    assert ranks == ["Average rank", "all", "3.00", "**1.00**", "_2.00"]


def test_a_named_reference_an_order_and_new_names(study):
    names = {"c": "Ours", "two": "Two", "ap": "Precision"}
    assert rows(metrics=["ap"], against="c", order=["b,two", "a"], rename=names) == [
        ["Data set", "Metric", "b", "a", "Ours"],
        ["Two", "Precision", "0.300 •", "**0.400**", "**0.400**"],
        ["one", "Precision", "**0.700** ◦", "0.500 •", "_0.600"],
        ["Average rank", "Precision", "_2.00", "2.50", "**1.50**"],
        ["•/tie/◦", "", "1/0/1", "1/1/0", ""],
    ]
    assert rows(order=["rank"])[0][2:] == ["c", "b", "a"]


def test_times_are_wall_or_cpu(study, mvp):
    assert rows(metrics=["cpu_seconds"])[1][1:3] == ["CPU seconds ↓", "**6.00**"]
    assert "CPU seconds" in mvp("compare", "--time=cpu").stdout
    found = list(csv.reader(io.StringIO(mvp("compare", "--paper", "--format=csv").stdout)))
    assert found[2][:3] == ["one", "error ↓", "0.500 ± 0.002 •"]


def test_runs_that_met_other_masks_are_not_tested_or_ranked_together(result):
    result("runs/a", "a", (0.9 + NOISE).tolist())
    result("runs/b", "b", (0.1 - NOISE).tolist(), masks=list("wxyz"))
    assert [row[2:] for row in rows()[1:]] == [["0.900", "-"], ["-", "0.100"]]


def test_only_a_recipe_gives_latex(result, mvp, folder):
    given = {"ours": r"\textsc{Ours}$^+$", "ap": r"$\overline{P}$", "toy": r"\emph{Toy}"}
    result("runs/a", "ours", [0.5], latex=given)
    result("runs/b", r"\bad_β", [0.4])
    mvp("compare", "--paper", "--caption", r"50% \input{x}", "--label=tab:main", "--out=t.tex")
    text = (folder / "t.tex").read_text()
    assert r"& \textsc{Ours}$^+$ & \textbackslash{}bad\_$\beta$ \\" in text
    assert r"\emph{Toy} & $\overline{P}$ & \textbf{0.500} & 0.400 \\" in text
    assert r"\caption{50\% \textbackslash{}input\{x\}.}" in text and r"\label{tab:main}" in text
    assert "textsc" not in table(paper=True, format="markdown")


def test_a_study_keeps_one_rank_for_a_method_and_takes_new_latex_untrained(
    recipe, folder, save_npz
):
    mine = {"model.width": 4, "for": {"B": {"model.width": 6}}}
    sets = {x: {"views.path": save_npz(toy_data(seed=at), f"{x}.npz")} for at, x in enumerate("AB")}
    name = recipe(grid={"data": sets, "method": {"floor": {"model": "prior"}, "mine": mine}})
    mvplatform.study(name, out="runs")
    header, first, second, ranks = rows(metrics=["ap"])
    assert (header[2:], first[0], second[0]) == (["floor", "mine"], "A", "B")
    assert sum(float(cell.strip("*")) for cell in ranks[2:]) == 3
    before = {x: x.stat().st_mtime_ns for x in folder.glob("runs/*/seed-*")}
    mvplatform.study(name, out="runs", set={"latex.mine": r"\textsf{Mine}"})
    assert before == {x: x.stat().st_mtime_ns for x in folder.glob("runs/*/seed-*")}
    assert r"\textsf{Mine}" in table(paper=True, format="latex")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--order=a,d", "No method or data set is called 'd'"),
        ("--rename=a=b", "cannot both be called 'b'"),
        ("--rename=onne=One", "Did you mean 'one'"),
        ("--rename=a", "OLD=NEW"),
        ("--label=a}b", "A label has only"),
        ("--pivot", "Choose one"),
    ],
)
def test_mistakes_are_explained(study, mvp, option, message):
    assert message in mvp("compare", "--paper", option, status=2).stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs pdflatex.")
@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn,12pt"])
def test_every_table_fits_the_page(result, folder, layout):
    rng, metrics = np.random.default_rng(0), [f"metric_{n}" for n in range(6)]
    methods = [*(f"method_{n}" for n in range(13)), "[a] & 5% λ", "network, hidden=[256, 256], k=5"]
    for data in [*"abcdefgh", "a_very_long_name_of_a_file_with_no_space_in_it_at_all.npz"]:
        for at, model in enumerate(methods):
            scores = {x: Spread.of(rng.normal(size=3).tolist()).model_dump() for x in metrics}
            about = {"data": data, "metrics": scores, "transductive": at == 0}
            result(f"runs/{data}/{at}", model, [0, 0, 0], **about)
    some = [f"runs/{data}/{at}" for data in "ab" for at in range(10)]
    texts = [
        table(paper=True, format="latex", against="method_1", caption="word/" * 40),
        table(*some, paper=True, format="latex"),
        table(*some[:2], paper=True, format="latex"),
        table(format="latex"),
        table(pivot=True, format="latex"),
    ]
    start = (
        rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
    )
    (folder / "all.tex").write_text(f"{start}Text.\n{''.join(texts)}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert finished.returncode == 0, finished.stdout
    assert not re.findall("Overfull.*|Float too large.*", finished.stdout)
    assert texts[0].count(r"\sd{") == 9 * 6 * len(methods)
