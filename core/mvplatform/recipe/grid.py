"""The cells of a recipe: one, or one for each combination in its `grid`."""

import itertools
import json
import math
from dataclasses import dataclass, field
from typing import Any

from mvplatform.components.merge import item_names
from mvplatform.errors import UserError
from mvplatform.recipe.document import Document
from mvplatform.recipe.recipe import Recipe
from mvplatform.registry import Registry

MAX_CELLS = 10_000
_MAX_REPORTED = 5

Choice = tuple[Any, dict[str, Any]]
"""One value of an axis: what it is called, and the settings that it changes."""


@dataclass(frozen=True)
class Cell:
    name: str
    coordinates: dict[str, Any]
    """Its value on each axis of the grid."""
    recipe: Recipe
    changed: tuple[str, ...] = ()
    """The keys that the grid sets."""
    given: dict[str, Any] = field(default_factory=dict)
    """Its settings as they were written, without the defaults."""


def expand(document: Document, registry: Registry) -> list[Cell]:
    """Every cell, validated. The first axis changes slowest."""
    grid, base = document.values.get("grid"), document.without("grid")
    if grid is None:
        return [Cell(document.name, {}, Recipe.of(base, registry), (), base.values)]
    origin = document.locate(("grid",))[1]
    if not isinstance(grid, dict) or not grid:
        raise UserError(f"{origin}: grid should map settings to lists of values.")
    axes = {key: _choices(key, values, origin) for key, values in grid.items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise UserError(f"{origin}: the grid has {count:,} cells; the limit is {MAX_CELLS:,}.")
    cells, errors = [], dict[str, str]()
    for combination in itertools.product(*axes.values()):
        coordinates = {key: label for key, (label, _) in zip(axes, combination, strict=True)}
        name = ", ".join(f"{key}={label}" for key, label in coordinates.items())
        changes = [change for _, settings in combination for change in settings.items()]
        try:
            cell = _changed(base, changes)
            recipe = Recipe.of(cell, registry)
            cells.append(Cell(name, coordinates, recipe, tuple(dict(changes)), cell.values))
        except UserError as error:
            errors.setdefault(str(error), name)
        if len(errors) == _MAX_REPORTED:
            break
    if errors:
        raise UserError("\n".join(f"In the cell {name}: {why}" for why, name in errors.items()))
    return cells


def _choices(key: str, values: Any, origin: str) -> list[Choice]:
    if key == "seeds":
        raise UserError(f"{origin}: seeds are no axis of a grid. List them under `seeds`.")
    if values and isinstance(values, dict) and all(isinstance(v, dict) for v in values.values()):
        return list(values.items())
    if not values or not isinstance(values, list):
        raise UserError(
            f"{origin}: grid: {key} should be a list of values, or names that each map to the "
            f"settings they change; got {values!r}."
        )
    return [
        (_label(value, name), {key: value})
        for value, name in zip(values, item_names(values), strict=True)
    ]


def _label(value: Any, name: str) -> Any:
    if not isinstance(value, dict | list):
        return value
    return json.dumps(value) if name.isdigit() else name


def _changed(base: Document, changes: list[tuple[str, Any]]) -> Document:
    document = base
    for key, value in changes:
        if key == "extends":
            document = document.on_top_of(value)
    # A whole component first, so that a setting of it is not dropped again.
    for key, value in sorted(changes, key=lambda change: change[0].count(".")):
        if key != "extends":
            document = document.set(key, value, "grid:", shipped=True)
    return _with_options(document, base, [key for key, _ in changes])


def _with_options(cell: Document, base: Document, changed: list[str]) -> Document:
    """The command's options win: those inside a component that the grid replaced apply again."""
    for option in base.layers:
        if option.key in changed:
            raise UserError(
                f"{option.origin} is also set by the grid. Change the grid instead, as in "
                f"--set 'grid.{option.key}=[VALUE]'."
            )
        if option.key.startswith(tuple(f"{key}." for key in changed)):
            cell = cell.with_layer(option)
    return cell
