"""What makes two runs the same: the recipe, the data, and the source of the components."""

import inspect
import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from mvplatform.components.base import specs_in
from mvplatform.components.merge import item_names
from mvplatform.experiment.document import map_paths, paths_named
from mvplatform.experiment.plan import Plan


def identity_of(plan: Plan) -> dict[str, Any]:
    """A flat mapping, so that two identities can be told apart key by key."""
    recipe = plan.recipe.dump()
    for key in ("seeds", "views", "folds"):
        del recipe[key]
    parts = flatten(map_paths(recipe, _content))
    parts["the data's fingerprint"] = plan.data.fingerprint
    parts["the folds' fingerprint"] = plan.inputs.folds_fingerprint
    for spec in specs_in([plan.recipe.model, plan.recipe.corruptors, plan.recipe.metrics]):
        parts[f"the source of {spec.use}"] = _source(spec.component)  # type: ignore[arg-type]
    return parts


def digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())[:12]


def differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [
        f"{key} was {before.get(key, 'absent')} and is now {now.get(key, 'absent')}"
        for key in before | now
        if before.get(key, np.nan) != now.get(key, np.nan)
    ]


def flatten(value: Any, key: str = "") -> dict[str, Any]:
    """Dotted keys as `--set` spells them. A component's own key holds its name."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        flat = {key: ", ".join(str(item.get("use")) for item in value)}
        for name, item in zip(item_names(value), value, strict=True):
            flat |= flatten({k: v for k, v in item.items() if k != "use"}, f"{key}.{name}")
        return flat
    if not isinstance(value, dict):
        return {key: value}
    flat = {}
    for name, item in value.items():
        flat |= flatten(item, key if name == "use" else f"{key}.{name}".lstrip("."))
    return flat


def files_named(name: str) -> list[Path]:
    """The files that a setting names: one, those in a folder, or one for each `{seed}`."""
    found = paths_named(name)
    inside = [file for path in found for file in path.rglob("*")]
    return sorted(path for path in found + inside if path.is_file())


def _content(name: str) -> str:
    files = files_named(name)
    return _hash_files(files) if files else name


def _hash_files(files: list[Path]) -> str:
    return digest([xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files])


@cache
def _source(component: type) -> str:
    """A plugin's whole package; for a built-in, its own module and those of its bases."""
    files: set[Path] = set()
    texts = []
    for base in component.__mro__:
        package = sys.modules.get(base.__module__.partition(".")[0])
        if not hasattr(base, "kind"):
            continue
        if not getattr(package, "__file__", None):
            # A class from a notebook has no file, but its methods have code.
            methods = [value for value in vars(base).values() if inspect.isfunction(value)]
            texts += [_code_text(method.__code__) for method in methods]
        elif hasattr(package, "__path__") and package is not sys.modules["mvplatform"]:
            files.update(Path(package.__path__[0]).rglob("*.py"))  # type: ignore[union-attr]
        else:
            files.add(Path(inspect.getfile(base)))
    return digest([_hash_files(sorted(file for file in files if file.is_file())), texts])


def _code_text(code: Any) -> Any:
    constants = [_code_text(c) if inspect.iscode(c) else repr(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]
