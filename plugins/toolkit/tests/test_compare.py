import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

A, B, C = [0.50, 0.54, 0.52, 0.58], [0.47, 0.52, 0.48, 0.55], [0.50, 0.49, 0.53, 0.51]
RATES = {
    "corruptors": [{"use": "missing_labels"}],
    "seeds": [0, 1],
    "grid": {"corruptors.missing_labels.rate": [0.1, 0.5], "model.width": [4, 8]},
}


@pytest.fixture
def table(mvp):
    def read(*arguments):
        text = mvp("compare", *arguments, "--format", "csv").stdout
        return list(csv.DictReader(io.StringIO(text)))

    return read


@pytest.fixture
def three(result):
    for model, values in zip("abc", (A, B, C), strict=True):
        result(f"runs/{model}", model, values)


def column(rows, name):
    return [float(row[name] or "nan") for row in rows]


def test_means_deviations_ranks_and_time(three, table):
    rows = table()
    assert [row["method"] for row in rows] == ["a", "b", "c"]
    assert column(rows, "ap_mean") == pytest.approx(np.mean([A, B, C], 1))
    assert column(rows, "ap_std") == pytest.approx(np.std([A, B, C], 1, ddof=1))
    assert column(rows, "rank") == [1, 3, 2]
    assert column(rows, "seconds_mean") == [2, 2, 2]


def test_tests_are_paired_and_corrected(three, table):
    b, c = stats.ttest_rel(A, B).pvalue, stats.ttest_rel(A, C).pvalue
    assert column(table("--against", "a"), "p") == pytest.approx([np.nan, 2 * b, c], nan_ok=True)
    # A reference that the scores picked could have been any of the three.
    assert column(table(), "p") == pytest.approx([np.nan, 3 * b, 2 * c], nan_ok=True)


def test_equal_runs_tie_and_one_seed_has_no_test(result, table):
    result("same/a", "a", A)
    result("same/b", "b", A)
    assert [(row["rank"], row["p"]) for row in table("same")] == [("1.5", ""), ("1.5", "1.0")]
    result("one/a", "a", [0.4])
    result("one/b", "b", [0.5])
    assert {(row["ap_std"], row["p"]) for row in table("one")} == {("", "")}


def test_the_lowest_wins_where_lower_is_better(result, mvp):
    result("runs/a", "a", [0.2], lower_is_better=["ap"])
    result("runs/b", "b", [0.3], lower_is_better=["ap"])
    assert "| **0.200** |" in mvp("compare", "--format", "markdown").stdout


def test_average_ranks_are_among_the_methods_that_ran_everywhere(result, table, mvp):
    gaps = [0.05, 0.04, 0.03, 0.02, 0.06, -0.01]
    for number, gap in enumerate(gaps):
        result(f"runs/a{number}", "a", [0.5 + gap], data=f"set{number}")
        result(f"runs/b{number}", "b", [0.5], data=f"set{number}")
    result("runs/c", "c", [0.9], data="set0")
    last = {row["method"]: row for row in table()}
    assert float(last["a"]["average_rank"]) == pytest.approx(7 / 6)
    assert float(last["b"]["average_rank_p"]) == pytest.approx(stats.wilcoxon(gaps).pvalue)
    assert last["c"]["average_rank"] == ""
    assert (
        "| average rank | 1.17 | 1.83 |  |" in mvp("compare", "--pivot", "--format=markdown").stdout
    )


@pytest.mark.parametrize(
    "difference",
    [
        {"fingerprint": "another file"},
        {"protocol": "another"},
        {"masks": list("wxyz")},
        {"seeds": [4, 5, 6, 7]},
    ],
    ids=lambda difference: next(iter(difference)),
)
def test_different_conditions_are_never_pooled(result, table, difference):
    result("runs/a", "a", A)
    result("runs/b", "b", B, **difference)
    first, second = table()
    assert first["condition"] != second["condition"]
    assert {(row["rank"], row["p"]) for row in (first, second)} == {("1.0", "")}


def test_only_shared_seeds_are_compared(result, table, mvp):
    result("runs/a", "a", A)
    result("runs/b", "b", [0.1, 0.2], seeds=[1, 3])
    assert column(table(), "ap_mean") == pytest.approx([0.56, 0.15])
    assert "seeds that all methods have are used in: toy (1 3)" in mvp("compare").stdout


def test_it_says_which_runs_saw_test_features_or_collapsed(result, mvp):
    result("runs/a", "a", A, collapsed=True)
    assert "No run saw the features" in mvp("compare").stdout
    result("runs/b", "b", B, transductive=True)
    text = mvp("compare").stdout
    assert "\nb †" in text and "\na ‡" in text and "† Transductive" in text
    assert "0.037 †" in mvp("compare", "--pivot").stdout


def test_runs_of_one_model_are_named_by_what_differs(result, table):
    result("runs/x", "a", A, settings={"model.train.lr": 0.1})
    result("runs/y", "a", B, settings={"model.train.lr": 0.01})
    result("runs/z", "a", C, settings={"model.train.lr": 0.01})
    assert [row["method"] for row in table()] == ["a, lr=0.1", "a, lr=0.01, y", "a, lr=0.01, z"]
    assert len(table("runs", "runs/x", "runs/x/result.json")) == 3


def test_recipes_keep_their_name_across_data_sets(result, table):
    for data in ("corel", "esp"):
        for recipe in (f"m_{data}", f"m_{data}_fast"):
            result(f"runs/{recipe}", "m", A, data=data, cell={"extends": recipe})
    assert [row["method"] for row in table()] == ["m", "m_fast"] * 2


def test_names_are_escaped(result, mvp, folder):
    result("runs/a", "=a_b & 5% | \\input{x} <i>\x1b[2J", A, data="#1$")
    mvp("compare", "--out", "t.tex")
    latex = (folder / "t.tex").read_text()
    assert r"=a\_b \& 5\% \textbar{} \textbackslash{}input\{x\}" in latex and r"\#1\$" in latex
    assert r"5% \| \\input{x} \<i\>" in mvp("compare", "--format", "markdown").stdout
    assert "'=a_b" in mvp("compare", "--format", "csv").stdout
    assert "<i> [2J" in mvp("compare").stdout


def test_a_study_reads_alike_from_its_folder_and_from_mlflow(recipe, mvp, table, folder):
    mvp("run", recipe(**RATES), "--out", "study")
    rows, tracked = table("study"), table("--experiment", "tiny")
    assert [(row["condition"], row["method"]) for row in rows] == [
        (f"tiny.npz, missing labels {rate}", f"network, width={width}")
        for rate in (0.1, 0.5)
        for width in (4, 8)
    ]
    assert [row | {"origin": ""} for row in rows] == [row | {"origin": ""} for row in tracked]
    assert len(table("study", rows[0]["origin"])) == 4
    first = json.loads((folder / rows[0]["origin"] / "result.json").read_text())
    assert column(table("study", "--validation"), "ap_mean")[0] == first["validation"]["ap"]["mean"]
    assert "Did you mean 'tiny'" in mvp("compare", "--experiment", "tinny", status=2).stderr

    shutil.copytree(rows[0]["origin"], "study/stale")
    (folder / rows[3]["origin"] / "result.json").unlink()
    shutil.move("study", "moved")
    assert len(table("moved")) == 3
    assert "Unfinished, and left out: corruptors" in mvp("compare", "moved").stdout


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 1}', '{"format": 2}'])
def test_a_damaged_result_is_named(three, mvp, folder, content):
    (folder / "runs/b/result.json").write_text(content)
    assert "runs/b/result.json is damaged" in mvp("compare", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["mlflow.db"], "holds no results"),
        (["--metric", "app"], "Did you mean 'ap'"),
        (["--against", "d"], "Choices: a, b, c"),
    ],
)
def test_mistakes_are_explained(three, mvp, arguments, message):
    assert message in mvp("compare", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], "numpy matplotlib optuna"), (["compare"], "torch mlflow")],
)
def test_commands_import_only_what_they_need(three, arguments, absent):
    script = (
        f"import sys; from mvplatform.cli import cli; cli({arguments}, standalone_mode=False); "
        f"sys.exit(' '.join(sys.modules.keys() & {absent.split()}) or 0)"
    )
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
