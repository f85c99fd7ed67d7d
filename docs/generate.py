"""A MkDocs hook that makes the plugins' pages and the reference from the code."""

import html
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

import click
import griffe
import yaml
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

from mvplatform import Component, Settings, Training
from mvplatform.cli import cli, reference
from mvplatform.components.task import served_tasks
from mvplatform.recipe.recipe import Recipe
from mvplatform.registry import BASES, installed

ROOT = Path(__file__).parents[1]
PUBLIC = ["", ".data", ".nn", ".records", ".evaluation", ".tracking", ".testing"]
TOPICS = yaml.safe_load((ROOT / "docs/api.yaml").read_text("utf-8"))
READMES = {path.parent.name: path for path in sorted(ROOT.glob("plugins/*/README.md"))}


def on_config(config: Any) -> None:
    """Add the pages to the navigation whose number depends on the code."""
    sections = {title: pages for entry in config.nav for title, pages in entry.items()}
    sections["Components"] += [{_title(kind): f"reference/components/{kind}.md"} for kind in BASES]
    sections["Python API"] += [f"reference/api/{topic}.md" for topic in TOPICS]
    placed = re.findall(r"methods/([\w-]+)\.md", str(config.nav))
    sections["Methods and plugins"] += [f"methods/{x}.md" for x in READMES if x not in placed]


def on_files(files: Any, config: Any) -> Any:
    _package.cache_clear()  # `mkdocs serve` builds again after an edit.
    names = public_names()
    pages = {
        "changelog": [_relinked(ROOT / "CHANGELOG.md")],
        "reference/commands": commands(),
        "reference/recipes": recipes(),
        "reference/components": component_index(),
        "reference/api": api_index(names),
        **{f"reference/components/{kind}": components(kind) for kind in BASES},
        **{f"reference/api/{topic}": api(topic, names) for topic in TOPICS},
        **{f"methods/{plugin}": [_relinked(readme)] for plugin, readme in READMES.items()},
    }
    for path, paragraphs in pages.items():
        files.append(File.generated(config, f"{path}.md", content="\n\n".join(paragraphs)))
    return files


def commands() -> Iterator[str]:
    yield "# Commands\n\n`mvp COMMAND --help` prints the same in a terminal."
    context = click.Context(cli, info_name="mvp", terminal_width=80)
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        usage = command.get_help(click.Context(command, context, name))
        yield f"## mvp {name}\n\n```text\n{usage}\n```"


def recipes() -> Iterator[str]:
    yield "# Recipe keys and shipped recipes\n\n## Keys"
    yield "Every [recipe](../recipes.md) takes these keys, and `transforms`, `extends` and `grid`."
    yield _settings(Recipe)
    yield "## Shipped recipes\n\n`mvp run NAME` runs one, and `mvp list recipes NAME` prints it."
    listed = reference.entries(installed(), "recipes")
    yield _table(["Recipe", "What it is"], [(f"`{x}`", _text(line)) for x, line in listed.items()])


def component_index() -> Iterator[str]:
    yield "# Components"
    yield "A [recipe](../recipes.md) names these. `mvp list KIND NAME` describes one in a terminal."
    rows = []
    for kind in BASES:
        page, names = f"components/{kind}.md", reference.entries(installed(), kind)
        links = ", ".join(f"[`{name}`]({page}#{name.replace(':', '')})" for name in names)
        rows.append((f"[{_title(kind)}]({page})", links))
    yield _table(["Kind", "Components"], rows)


def components(kind: str) -> Iterator[str]:
    yield f"# {_title(kind)}"
    yield f"A plugin can add one, as a subclass of [`{BASES[kind]}`][mvplatform.{BASES[kind]}]."
    for name in reference.entries(installed(), kind):
        component = installed().find(kind, name)
        yield f"## `{name}`"
        yield from _description(component)
        if kind not in ("views", "readers", "tasks"):
            yield f"**Tasks:** {', '.join(served_tasks(component, installed()))}."
        yield _settings(component.Settings)


def _description(component: type[Component]) -> Iterator[str]:
    """Its docstring. A plugin's page stands in for the equations that are written for terminals."""
    text, source = inspect.cleandoc(component.__doc__ or ""), Path(inspect.getfile(component))
    plugin = next((folder.name for folder in source.parents if folder.name in READMES), None)
    if plugin and "\n    " in text:
        text = text.partition("\n\n")[0].rstrip(":,.") + "."
    yield _text(text)
    if plugin:
        title = READMES[plugin].read_text("utf-8").partition("\n")[0].lstrip("# ")
        yield f"The page [{title}](../../methods/{plugin}.md) describes it in full."


def public_names() -> dict[str, list[str]]:
    """The import paths on each page of the Python reference."""
    homes = {module: topic for topic, about in TOPICS.items() for module in about["modules"]}
    placed = []
    for suffix in PUBLIC:
        for name in import_module(f"mvplatform{suffix}").__all__:
            path = f"mvplatform{suffix}.{name}"
            target = _source(path)
            module = target.canonical_path.removeprefix("mvplatform.").rpartition(".")[0]
            above = [home for home in homes if f"{module}.".startswith(f"{home}.")]
            if not above:
                raise PluginError(
                    f"{path} is on no page of the Python reference. Add `{module}` to the "
                    "`modules` of a page in docs/api.yaml."
                )
            home = max(above, key=len)
            placed.append((list(homes).index(home), module, target.lineno, homes[home], path))
    return {topic: [path for *_, at, path in sorted(placed) if at == topic] for topic in TOPICS}


def api_index(names: dict[str, list[str]]) -> Iterator[str]:
    yield "# Python API"
    yield (
        "These pages list the public API. Import each name by the path in its heading, as in "
        "`from mvplatform.nn import KMeansHead`. Anything else may change in any release. "
        "In shapes, B is the number of rows in a batch, s that of views, h the width of an "
        "embedding, and n the number of labels, classes or clusters."
    )
    for topic, about in TOPICS.items():
        yield f"## [{about['title']}](api/{topic}.md)\n\n{about['about']}"
        yield ", ".join(f"[`{path.rpartition('.')[2]}`][{path}]" for path in names[topic])


def api(topic: str, names: dict[str, list[str]]) -> Iterator[str]:
    yield f"# {TOPICS[topic]['title']}\n\n{TOPICS[topic]['about']}"
    public = {_source(path).canonical_path for paths in names.values() for path in paths}
    for path in names[topic]:
        module, _, name = path.rpartition(".")
        item, source = getattr(import_module(module), name), _source(path)
        is_settings = source.is_class and issubclass(item, Settings)
        members = _members(source, public) if source.is_class and not is_settings else []
        options = {"toc_label": name, "members": members or False}
        yield f"::: {path}\n    options: {json.dumps(options)}"
        if is_settings:
            yield _settings(item)
        elif source.is_class and issubclass(item, Component) and item.Settings.model_fields:
            yield f"Every subclass of `{name}` inherits these settings:"
            yield _settings(item.Settings)


def _members(source: Any, public: set[str]) -> list[str]:
    """Its fields and methods, and those of any base that has no entry of its own."""
    owners = [source, *takewhile(lambda base: base.path not in public, source.mro())]
    members = {name: x for owner in reversed(owners) for name, x in owner.members.items()}
    return [
        name
        for name, member in members.items()
        if (name == "__call__" or not name.startswith("_"))
        and name not in ("Settings", "model_config")
        and (member.docstring or member.labels != {"instance-attribute"} or member.annotation)
    ]


def _source(path: str) -> Any:
    return _package()[path.removeprefix("mvplatform.")]


@cache
def _package() -> Any:
    return griffe.load("mvplatform", search_paths=[ROOT / "core"])


def _relinked(path: Path) -> str:
    """A file from outside docs/, whose links work in the repository, with links for the site."""
    text = re.sub(r"\]\(((?:\.\./)?)(?:\.\./)?docs/", r"](\1", path.read_text("utf-8"))
    return re.sub(r"\]\(\.\./([\w-]+)/README\.md", r"](\1.md", text)


def _title(kind: str) -> str:
    return "Data sets" if kind == "views" else kind.replace("_", " ").capitalize()


def _settings(model: Any) -> str:
    """A table of its own settings, and then of the training settings that it changes."""
    every, shared = (
        list(reference.settings(model)),
        set(reference.settings(Training, None, "train.")),
    )
    listed = sorted((x for x in every if x not in shared), key=lambda x: x[0].startswith("train."))
    rows = [(f"`{key}`", f"`{x}`", _text(about).replace("|", r"\|")) for key, x, about in listed]
    table = _table(["Setting", "Default", "Meaning"], rows) if rows else ""
    rest = "\n\nThe other settings under `train` are those of [`Training`][mvplatform.Training]."
    return table + rest * (len(listed) < len(every))


def _table(header: list[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _text(text: str) -> str:
    """Prose with `<` escaped. Code and equations stay as they are."""
    pieces = re.split(r"(`[^`]*`|\$[^$]+\$|^    .*)", text, flags=re.MULTILINE)
    return "".join(x if at % 2 else html.escape(x, quote=False) for at, x in enumerate(pieces))
