"""What the README and the manual tell a reader to type. test_install.py runs the tutorial."""

import re
import shlex
from pathlib import Path

import pytest

from mvplatform import hookspecs
from mvplatform.testing import direct, fitting

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["docs/predict.md", "docs/impute.md", "docs/contracts.md"])
def test_python_examples_run(folder, page):
    for block in blocks(page, "python"):
        exec(block, {})
    assert not list(folder.iterdir())


@pytest.mark.parametrize("page", ["docs/recipes.md", "docs/training.md"])
def test_yaml_examples_are_valid_recipes(mvp, folder, page):
    for block in blocks(page, "yaml"):
        has_data = re.search(r"^(views|extends):", block, re.MULTILINE)
        (folder / "example.yaml").write_text(block if has_data else f"views: yeast\n{block}")
        mvp("check", "example.yaml")


@pytest.mark.parametrize(("page", "example"), [("docs/recipes.md", 0), ("docs/training.md", 1)])
def test_set_examples_change_the_recipe_on_their_page(mvp, folder, page, example):
    (folder / "example.yaml").write_text(blocks(page, "yaml")[example])
    unchanged = mvp("check", "example.yaml").stdout
    options = re.findall(r"`(--set [^`]+)`", (ROOT / page).read_text("utf-8"))
    assert options
    for option in options:
        assert mvp("check", "example.yaml", *shlex.split(option)).stdout != unchanged


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_commands_run(mvp, folder, save_npz, page):
    from mvplatform.testing import toy_data

    save_npz(toy_data(), "my-data.npz")
    save_npz(toy_data(rows=3).without_labels(), "new-rows.npz")
    lines = [shlex.split(line, True) for block in blocks(page, "sh") for line in block.splitlines()]
    # `mvp ui` never returns, and has a test of its own. CI calls the `make` targets.
    commands = [line[1:] for line in lines if line[:1] == ["mvp"] and line[1] != "ui"]
    assert len(commands) > 3
    for command in commands:
        assert mvp(*command).output


@pytest.mark.slow
def test_the_tutorial_on_tables_prints_what_it_shows(mvp, folder):
    def figures(text, name):
        line = re.search(rf"^ *{name} +\d+(\.\d| +\d).*", text, re.MULTILINE)[0]
        return [float(number) for number in re.findall(r"-?\d[\d.]*", line)]

    page = "docs/tutorials/tables.md"
    exec(*blocks(page, "python"), {})
    read, run, _, explained = (mvp(*shlex.split(x)[1:]).stdout for x in blocks(page, "sh"))
    for shown, printed in zip(blocks(page, "text"), (read, run, explained), strict=True):
        for name in (line.split()[0] for line in shown.splitlines()[1:]):
            assert figures(printed, name) == pytest.approx(figures(shown, name), abs=0.03)
    assert "patient-566" in (folder / "scores.csv").read_text()


def test_the_files_that_pages_show_are_those_of_the_repository():
    """They are written out, and not included, so that the pages can be read without the site."""
    page = (ROOT / "docs/tutorials/plugin.md").read_text("utf-8")
    files = re.findall(r'^```\w+ title="(.*?)"\n(.*?)^```', page, re.MULTILINE | re.DOTALL)
    assert len(files) == 4
    for name, shown in files:
        assert shown == (ROOT / "examples/product-of-experts" / name).read_text("utf-8")
    for page, name in {
        "recipes": "example_hypergraph_contrastive",
        "studies": "study_yeast",
    }.items():
        assert (ROOT / f"recipes/{name}.yaml").read_text("utf-8") in blocks(
            f"docs/{page}.md", "yaml"
        )


def test_the_help_cuts_no_sentence_short(mvp):
    listed = mvp("--help").stdout.partition("Commands:")[2]
    assert "impute" in listed and "..." not in listed


def test_every_hook_and_check_is_in_the_manual():
    names = [name for name in vars(hookspecs) if name.startswith("register_")]
    names += [c.__name__ for group in (fitting.CHECKS, *direct.CHECKS.values()) for c in group]
    manual = (ROOT / "docs/contracts.md").read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in manual] == []
