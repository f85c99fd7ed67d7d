"""Writes a new plugin project around a small component that already works."""

import keyword
import re
import tomllib
from importlib import metadata
from pathlib import Path
from string import Template

from mvplatform.cli.scaffold.samples import sample_files
from mvplatform.errors import UserError, choices
from mvplatform.registry import installed

_TEMPLATES = Path(__file__).with_name("templates")


def write_plugin(folder: Path, kind: str) -> None:
    kinds = tomllib.loads((_TEMPLATES / "kinds.toml").read_text("utf-8"))
    spellings = {name: key for key, about in kinds.items() for name in (key, about["hook"])}
    if kind.replace("-", "_") not in spellings:
        raise UserError(f"There is no kind {kind!r}. {choices(kind, kinds)}")
    kind = spellings[kind.replace("-", "_")]
    values = _names(folder, kinds[kind]["hook"]) | {"kind": kind.replace("_", " ")}
    for key in ("recipe", "host"):
        values[key] = Template(kinds[kind].get(key, "")).substitute(values).strip()
    source = f"src/{values['package']}"
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        "recipe.yaml": "whole_recipe" if kinds[kind].get("whole_recipe") else "recipe",
        f"{source}/__init__.py": "hooks",
        f"{source}/component.py": kind,
        f"tests/test_{values['name']}.py": "test_command" if kind == "command" else "test",
    }
    texts = {path: (_TEMPLATES / f"{x}.txt").read_text("utf-8") for path, x in files.items()}
    contents = {path: Template(text).substitute(values).encode() for path, text in texts.items()}
    for path, content in (contents | sample_files(kind, values["name"])).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _names(folder: Path, hook: str) -> dict[str, str]:
    name = folder.name.lower().replace("-", "_")
    class_name = name.title().replace("_", "")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or keyword.iskeyword(class_name):
        raise UserError(
            f"{folder.name!r} is no name for a plugin. "
            "Use letters, digits and hyphens, a letter first."
        )
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already. Choose another name.")
    distribution = "mvplatform-" + name.removeprefix("mvplatform_").replace("_", "-")
    if name in installed().owners(hook) or distribution in installed().versions:
        raise UserError(f"{name!r} is installed already, as a plugin or among the {hook}.")
    major, minor, *_ = (version := metadata.version("mvplatform")).split(".")
    return {
        "name": name,
        "hook": hook,
        "class": name if hook == "commands" else class_name,
        "distribution": distribution,
        "package": distribution.replace("-", "_"),
        "core": f">={version},<{major}.{int(minor) + 1}",
    }
