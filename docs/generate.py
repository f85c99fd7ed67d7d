"""A MkDocs hook that makes the method and reference pages from the code."""

import html
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from mkdocs.structure.files import File

import mvplatform
import mvplatform.nn
import mvplatform.testing
from mvplatform.cli import cli, reference
from mvplatform.recipe.recipe import Recipe
from mvplatform.registry import BASES, installed

ROOT = Path(__file__).parents[1]


def on_files(files: Any, config: Any) -> Any:
    pages = {
        "changelog.md": (ROOT / "CHANGELOG.md").read_text("utf-8"),
        **{
            f"reference/{page.__name__}.md": "\n\n".join(page())
            for page in (commands, components, recipes, api)
        },
    }
    for readme in ROOT.glob("plugins/*/README.md"):
        if readme.parent.name != "toolkit":
            pages[f"methods/{readme.parent.name}.md"] = readme.read_text("utf-8")
    for path, content in pages.items():
        files.append(File.generated(config, path, content=content))
    return files


def commands() -> Iterator[str]:
    yield "# Commands"
    context = click.Context(cli, info_name="mvp", terminal_width=90)
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        usage = command.get_help(click.Context(command, context, name))
        yield f"## mvp {name}\n\n```text\n{usage}\n```"


def components() -> Iterator[str]:
    yield "# Components\n\n`mvp list KIND NAME` prints the same in a terminal."
    for kind in BASES:
        yield f"## {kind.replace('_', ' ').capitalize()}"
        for name in reference.entries(installed(), kind):
            component = installed().find(kind, name)
            yield f"### `{name}`\n\n{_text(inspect.cleandoc(component.__doc__ or ''))}"
            yield _settings(component.Settings)


def recipes() -> Iterator[str]:
    yield "# Shipped recipes\n\n`mvp list recipes NAME` prints one."
    yield "Every recipe takes these keys, and also `transforms`, `extends` and `grid`."
    yield _settings(Recipe)
    listed = reference.entries(installed(), "recipes")
    yield _table(
        ["Recipe", "What it is"], [(f"`{name}`", _text(line)) for name, line in listed.items()]
    )


def api() -> Iterator[str]:
    yield "# Python API\n\nThese names are the public API. Anything else may change in any release."
    for module in (mvplatform, mvplatform.nn, mvplatform.testing):
        yield f"## `{module.__name__}`"
        yield from (f"::: {module.__name__}.{name}" for name in sorted(module.__all__))


def _settings(model: Any) -> str:
    rows = [
        (f"`{key}`", f"`{value}`", _text(meaning))
        for key, value, meaning in reference.settings(model)
    ]
    return _table(["Setting", "Default", "Meaning"], rows) if rows else ""


def _table(header: list[str], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _text(text: str) -> str:
    """Prose with `<` escaped. Indented equations stay as they are."""
    return "\n".join(
        line if line.startswith("    ") else html.escape(line, quote=False)
        for line in text.splitlines()
    )
