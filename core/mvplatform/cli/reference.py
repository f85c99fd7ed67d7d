"""Describes what is installed, for `mvp list` and the manual."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pydantic

from mvplatform.components.task import served_tasks
from mvplatform.errors import UserError, choices
from mvplatform.recipe.document import find_recipe, shipped_recipes
from mvplatform.registry import BASES, Registry


def entries(registry: Registry, kind: str) -> dict[str, str]:
    """Name -> one line, for a kind of component, `recipes` or `plugins`."""
    if kind == "recipes":
        texts = {name: path.read_text("utf-8") for name, path in shipped_recipes().items()}
        return {name: text.partition("\n")[0].lstrip("# ") for name, text in texts.items()}
    if kind == "plugins":
        for other in [*BASES, "commands"]:
            registry.owners(other)
        return registry.versions | dict.fromkeys(registry.broken, "broken")
    return {
        name if len(owners) == 1 else f"{plugin}:{name}": _doc(component).partition("\n")[0]
        for name, owners in registry.owners(kind).items()
        for plugin, component in owners.items()
    }


def detail(registry: Registry, kind: str, name: str) -> str:
    if kind == "recipes":
        return find_recipe(name, Path()).read_text("utf-8").rstrip()
    if kind == "plugins":
        if name not in (plugins := entries(registry, kind)):
            raise UserError(f"There is no plugin {name!r}. {choices(name, plugins)}")
        found = {
            k: [n for n, by in registry.owners(k).items() if name in by]
            for k in [*BASES, "commands"]
        }
        return "\n".join(f"{k}: {', '.join(names)}" for k, names in found.items() if names)
    component = registry.find(kind, name)
    lines = [
        f"  {key}: {value}\n      {meaning}" for key, value, meaning in settings(component.Settings)
    ]
    head = f"{name}: {_doc(component)}\n"
    if kind not in ("views", "readers", "tasks"):
        head += f"\nTasks: {', '.join(served_tasks(component, registry))}"
    return "\n".join([head, "Settings:" if lines else "It has no settings.", *lines])


def settings(
    model: type[pydantic.BaseModel], given: Any = None, prefix: str = ""
) -> Iterator[tuple[str, str, str]]:
    """Each setting's dotted key, default and meaning."""
    for key, field in model.model_fields.items():
        value = (given or {}).get(key, field.default)
        if isinstance(field.annotation, type) and issubclass(field.annotation, pydantic.BaseModel):
            yield from settings(
                field.annotation, value if isinstance(value, dict) else None, f"{prefix}{key}."
            )
        else:
            shown = (
                "required"
                if field.is_required()
                else json.dumps(value, default=str).replace('"', "")
            )
            yield prefix + key, shown, field.description or ""


def _doc(component: type) -> str:
    return inspect.cleandoc(component.__doc__ or "")
