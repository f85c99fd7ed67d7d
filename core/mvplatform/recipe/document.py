"""A recipe before it is validated: files and overrides in layers, each knowing its origin."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mvplatform.components.merge import item_names, merge, spelt_out
from mvplatform.errors import UserError, choices
from mvplatform.recipe import yaml_text
from mvplatform.recipe.yaml_text import Place
from mvplatform.registry import Written

MAX_EXTENDS = 32
USUAL_SPLITTER = "holdout"
"""What a `split` with no `use` means."""


@dataclass(frozen=True)
class Layer:
    origin: str
    values: dict[str, Any]
    lines: Mapping[Place, int] = field(default_factory=dict)
    key: str = ""
    """For an option such as `--set`, the one key that it sets."""
    shipped: bool = False
    """Whether its names stand as they are. Otherwise they are marked as `Written` by a user."""


@dataclass(frozen=True)
class Document:
    """The merged `values` of a recipe, which `Recipe.of` validates."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)
    layers: tuple[Layer, ...] = ()

    @classmethod
    def read(cls, recipe: str | Path | Mapping[str, Any]) -> Document:
        """From a file, the name of a shipped recipe, or a mapping."""
        if isinstance(recipe, Mapping):
            return cls("recipe").extended(Layer("the recipe", dict(recipe)), Path())
        path = find_recipe(str(recipe), Path())
        return cls(path.stem)._with_file(path, ())

    def extended(self, layer: Layer, folder: Path, chain: tuple[Path, ...] = ()) -> Document:
        """With the recipes that the layer `extends`, and then the layer."""
        values, document = dict(layer.values), self
        parents = values.pop("extends", [])
        for parent in parents if isinstance(parents, list) else [parents]:
            try:
                path = find_recipe(str(parent), folder, chain[-1:])
            except UserError as error:
                raise UserError(f"{layer.origin}: extends: {error}") from None
            document = document._with_file(path, chain)
        return document.with_layer(replace(layer, values=values))

    def _with_file(self, path: Path, chain: tuple[Path, ...]) -> Document:
        if path.resolve() in chain:
            raise UserError(f"{path} extends itself, through {chain[-1].name}.")
        if len(chain) + len(self.layers) >= MAX_EXTENDS:
            raise UserError(f"{path}: a recipe may extend at most {MAX_EXTENDS} files.")
        with path.open("rb") as file:
            values, lines = yaml_text.parse(file.read(yaml_text.MAX_CHARACTERS + 1), str(path))
        if not isinstance(values, dict):
            raise UserError(f"{path} is not a recipe: it should map keys such as views and model.")

        def beside(name: str) -> str:
            near = path.parent / name
            return os.path.normpath(near) if paths_named(str(near)) else name

        layer = Layer(str(path), map_paths(values, beside), lines, shipped=_is_shipped(path))
        return self.extended(layer, path.parent, (*chain, path.resolve()))

    def with_layer(self, layer: Layer) -> Document:
        values = dict(self.values)
        given = layer.values if layer.shipped else _map_texts(layer.values, Written, lambda _: True)
        model = given.get("model")
        # `transforms` and `model.transforms` are one setting, so the later layer wins.
        if isinstance(model, dict) and "transforms" in model and "transforms" in values:
            values["model"] = spelt_out(values.get("model") or {}) | {
                "transforms": values.pop("transforms")
            }
        for key, value in given.items():
            base = values.get(key)
            if key == "split" and isinstance(base, dict):
                base = {"use": USUAL_SPLITTER} | base
            try:
                values[key] = merge(base, value)
            except UserError as error:
                raise UserError(f"{layer.origin}: {key}: {error}") from None
        return replace(self, values=values, layers=(*self.layers, layer))

    def set(self, key: str, value: Any, origin: str = "--set", shipped: bool = False) -> Document:
        """With the setting at a dotted key changed."""
        first, *rest = key.split(".")
        if len(rest) >= yaml_text.MAX_DEPTH:
            raise UserError(f"{origin}: a key may be nested at most {yaml_text.MAX_DEPTH} deep.")
        if first == "model" and rest[:1] == ["transforms"]:
            first, *rest = rest
        if first == "grid" and rest:
            rest = [".".join(rest)]
        for name in reversed(rest):
            value = {name: value}
        return self.with_layer(Layer(f"{origin} {key}", {first: value}, key=key, shipped=shipped))

    def assigned(self, assignments: Iterable[str]) -> Document:
        """With each `KEY=VALUE` applied, the value read as YAML."""
        document = self
        for assignment in assignments:
            key, equals, text = assignment.partition("=")
            if not equals or not key:
                raise UserError(f"--set takes KEY=VALUE, as in model.train.lr=1e-3: got {key!r}.")
            # A lone mark, such as the separator of a table, is not YAML.
            lone = len(text) == 1 and not text.isalnum()
            value = text if lone else yaml_text.parse(text, f"--set {key}")[0]
            document = document.set(key, value)
        return document

    def on_top_of(self, recipe: Any) -> Document:
        """As if it extended this recipe, named from the folder of its last file."""
        below = Document(self.name).extended(Layer("grid", {"extends": recipe}), self._folder)
        merged = below.without("grid").with_layer(Layer(self.name, self.values, shipped=True))
        return replace(merged, layers=below.layers + self.layers)

    def seen_from(self, folder: Path) -> dict[str, Any]:
        """The values, with the files that its grid `extends` named from another folder."""

        def moved(name: str) -> str:
            if (pattern := re.sub(r"\{.*?\}", "{seed}", name)) != name:  # One for each cell.
                found = paths_named(f"{self._folder / pattern.removesuffix('.yaml')}.yaml")
                return os.path.relpath(self._folder / name, folder) if found else name
            path = find_recipe(name, self._folder)
            return name if path in shipped_recipes().values() else os.path.relpath(path, folder)

        return _map_texts(self.values, moved, lambda key: key == "extends")

    @property
    def _folder(self) -> Path:
        files = [Path(layer.origin) for layer in self.layers if layer.lines]
        return files[-1].parent if files else Path()

    def without(self, key: str) -> Document:
        return replace(self, values={k: v for k, v in self.values.items() if k != key})

    def locate(self, place: Place) -> tuple[str, str]:
        """The dotted key of a place in `values`, and the file and line or option that set it."""
        names = _named(self.values, place)
        origin, deepest = self.layers[-1].origin if self.layers else self.name, 0
        for layer in self.layers:
            reached = _reach(layer.values, names, place)
            if reached and len(reached) >= deepest:
                line = f", line {layer.lines[reached]}" if reached in layer.lines else ""
                origin, deepest = layer.origin + line, len(reached)
        return ".".join(names), origin


def _named(value: Any, place: Place) -> Place:
    """The place with list items called by their names."""
    names = []
    for step in place:
        if isinstance(value, list) and step.isdigit() and int(step) < len(value):
            names.append(item_names(value)[int(step)])
            value = value[int(step)]
        else:
            names.append(step)
            value = value.get(step) if isinstance(value, dict) else None
    return tuple(names)


def _reach(value: Any, names: Place, place: Place) -> Place:
    """The longest start of the place that a layer spells out."""
    reached: Place = ()
    for name, step in zip(names, place, strict=True):
        if isinstance(value, list) and name in item_names(value):
            number = item_names(value).index(name)
            reached, value = (*reached, str(number)), spelt_out(value[number])
        elif isinstance(value, dict) and (key := name if name in value else step) in value:
            reached, value = (*reached, key), value[key]
        else:
            break
    return reached


def map_paths(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy with `change` applied to each file name: under `path`, `folds` or a `*_file` key."""

    def is_path(key: str) -> bool:
        return key.rpartition(".")[2] in ("path", "folds") or key.endswith("_file")

    return _map_texts(value, change, is_path)


def _map_texts(
    value: Any, change: Callable[[str], Any], wanted: Callable[[str], bool], key: str = ""
) -> Any:
    if isinstance(value, dict):
        return {name: _map_texts(item, change, wanted, str(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change, wanted, key) for item in value]
    return change(value) if isinstance(value, str) and wanted(key) else value


def paths_named(name: str) -> list[Path]:
    """What a setting names: one file or folder, or one for each `{seed}`."""
    return [Path(path) for path in glob.glob(glob.escape(name).replace("{seed}", "*"))]  # noqa: PTH207


def _shipped_folder() -> Path:
    package = Path(__file__).parents[1]
    # An editable install runs from the checkout, where the recipes are not inside the package.
    return package / "recipes" if (package / "recipes").is_dir() else package.parents[1] / "recipes"


def _is_shipped(path: Path) -> bool:
    return path.resolve().is_relative_to(_shipped_folder().resolve())


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_shipped_folder().rglob("*.yaml"))}


def find_recipe(name: str, folder: Path, unless: tuple[Path, ...] = ()) -> Path:
    """A file in the folder, else a shipped recipe. A file may extend its shipped namesake."""
    bare, shipped = name.removesuffix(".yaml"), shipped_recipes()
    for path in (folder / name, folder / f"{bare}.yaml"):
        if os.path.isfile(path) and not (path.resolve() in unless and bare in shipped):  # noqa: PTH113
            return path
    if bare in shipped:
        return shipped[bare]
    raise UserError(f"There is no recipe file or shipped recipe {name!r}. {choices(bare, shipped)}")
