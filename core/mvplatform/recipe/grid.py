"""The cells of a recipe: one, or one for each combination in its `grid`."""

import itertools
import json
import math
from dataclasses import dataclass, field
from typing import Any

from mvplatform.components.merge import item_names
from mvplatform.errors import UserError, choices
from mvplatform.recipe.document import Document
from mvplatform.recipe.recipe import Recipe
from mvplatform.registry import Registry

MAX_CELLS = 10_000
SKIP = "skip"
_MAX_REPORTED = 5

Change = tuple[str, Any]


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


@dataclass(frozen=True)
class Choice:
    """One value of an axis."""

    label: Any
    changes: dict[str, Any]
    cases: dict[Any, Any] = field(default_factory=dict)
    """Its key `for`: further changes, or `skip`, where it meets a value of another axis."""


def expand(document: Document, registry: Registry) -> list[Cell]:
    """Every cell, validated. The first axis changes slowest."""
    grid, base = document.values.get("grid"), document.without("grid")
    if grid is None:
        return [Cell(document.name, {}, Recipe.of(base, registry), (), base.values)]
    origin = document.locate(("grid",))[1]
    axes = _axes(grid, origin)
    cells, errors = [], dict[str, str]()
    for combination in itertools.product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        coordinates = {key: choice.label for key, choice in chosen.items()}
        name = ", ".join(f"{key}={label}" for key, label in coordinates.items())
        try:
            if (changes := _changes(chosen)) is not None:
                cell = _changed(base, changes)
                recipe = Recipe.of(cell, registry)
                cells.append(Cell(name, coordinates, recipe, tuple(dict(changes)), cell.values))
        except UserError as error:
            errors.setdefault(str(error), name)
        if len(errors) == _MAX_REPORTED:
            break
    if errors:
        lines = [f"In the cell {name}: {why}" for why, name in errors.items()]
        if cells and len(axes) > 1 and any("no such key" in why for why in errors):
            lines.append(
                "To change a setting in some cells only, put it under `for` in a named variant, "
                "as in `method: {mine: {model: network, for: {yeast: {model.width: 64}}}}`."
            )
        raise UserError("\n".join(lines))
    if not cells:
        raise UserError(f"{origin}: the grid skips all of its cells.")
    return cells


def _axes(grid: Any, origin: str) -> dict[str, list[Choice]]:
    if not isinstance(grid, dict) or not grid:
        raise UserError(f"{origin}: grid should map settings to lists of values.")
    axes = {key: _choices(key, values, origin) for key, values in grid.items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise UserError(f"{origin}: the grid has {count:,} cells; the limit is {MAX_CELLS:,}.")
    for key, axis in axes.items():
        others = [str(x.label) for other in axes if other != key for x in axes[other]]
        for choice in axis:
            _check_cases(choice.cases, others, f"{origin}: grid: {key}: {choice.label}: for")
    return axes


def _choices(key: str, values: Any, origin: str) -> list[Choice]:
    if key == "seeds":
        raise UserError(f"{origin}: seeds are no axis of a grid. List them under `seeds`.")
    if values and isinstance(values, dict) and all(isinstance(v, dict) for v in values.values()):
        return [
            Choice(name, {k: v for k, v in changes.items() if k != "for"}, changes.get("for", {}))
            for name, changes in values.items()
        ]
    if not values or not isinstance(values, list):
        raise UserError(
            f"{origin}: grid: {key} should be a list of values, or names that each map to the "
            f"settings they change; got {values!r}."
        )
    return [
        Choice(_label(value, name), {key: value})
        for value, name in zip(values, item_names(values), strict=True)
    ]


def _label(value: Any, name: str) -> Any:
    if not isinstance(value, dict | list):
        return value
    return json.dumps(value) if name.isdigit() else name


def _check_cases(cases: Any, others: list[str], place: str) -> None:
    if not isinstance(cases, dict) or any(
        case != SKIP and not isinstance(case, dict) for case in cases.values()
    ):
        raise UserError(
            f"{place} should map values of another axis to settings or to `{SKIP}`, as in "
            f"{{yeast: {{model.width: 64}}}}; got {cases!r}."
        )
    for name in map(str, cases):
        if name not in others:
            raise UserError(f"{place}: no other axis has {name!r}. {choices(name, others)}")
        if others.count(name) > 1:
            raise UserError(f"{place}: {name!r} is on the other axes twice. Rename one of them.")


def _changes(chosen: dict[str, Choice]) -> list[Change] | None:
    """A cell's changes in the order in which they apply, or None if it is skipped."""
    general, specific = list[Change](), list[Change]()
    for axis, choice in chosen.items():
        met = {str(x.label) for other, x in chosen.items() if other != axis}
        cases = [case for name, case in choice.cases.items() if str(name) in met]
        if SKIP in cases:
            return None
        own = {key: value for case in cases for key, value in case.items()}
        general += [(k, v) for k, v in choice.changes.items() if k != "extends" or k not in own]
        specific += own.items()
    # What an axis sweeps keeps its value, or the cell's name would be untrue.
    swept = [(axis, x.changes[axis]) for axis, x in chosen.items() if axis in x.changes]
    for key in dict(specific).keys() & dict(swept).keys():
        raise UserError(f"`for` sets {key}, which is an axis of the grid.")
    inside = tuple(f"{key}." for key, _ in specific)
    specific += [(key, value) for key, value in swept if key.startswith(inside)]
    return [
        (key, _filled(value, chosen) if key == "extends" else value)
        for changes in (general, specific)
        # A whole component first, so that a setting of it is not dropped again.
        for key, value in sorted(changes, key=lambda change: change[0].count("."))
    ]


def _filled(recipe: Any, chosen: dict[str, Choice]) -> Any:
    """`dmhnf_{views}` becomes `dmhnf_yeast` where the axis `views` has that value."""
    if isinstance(recipe, list):
        return [_filled(one, chosen) for one in recipe]
    for axis, choice in chosen.items():
        recipe = str(recipe).replace(f"{{{axis}}}", str(choice.label))
    return recipe


def _changed(base: Document, changes: list[Change]) -> Document:
    document = base
    for key, value in changes:
        if key == "extends":
            document = document.on_top_of(value)
    for key, value in changes:
        if key != "extends":
            document = document.set(key, value, "grid:", shipped=True)
    return _with_options(document, base, [key for key, _ in changes])


def _with_options(cell: Document, base: Document, changed: list[str]) -> Document:
    """The command's options win: those inside a component that the grid replaced apply again."""
    for option in base.layers:
        if option.key in changed and option.key != "seeds":
            raise UserError(
                f"{option.origin} is also set by the grid. Change the grid instead, as in "
                f"--set 'grid.{option.key}=[VALUE]'."
            )
        if f"{option.key}.".startswith(tuple(f"{key}." for key in changed)):
            cell = cell.with_layer(option)
    return cell
