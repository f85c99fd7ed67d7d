"""What makes two runs the same: the recipe, the data, and the code that the fit uses."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from mvplatform.components.base import specs_in
from mvplatform.components.merge import item_names
from mvplatform.recipe.document import USUAL_SPLITTER, map_paths, paths_named
from mvplatform.records.code import code_from, code_of

if TYPE_CHECKING:
    from mvplatform.evaluation.plan import Plan

_CODE = "the source of "
_FITTING = ("mvplatform.evaluation.trial", "mvplatform.training.gradient")


def identity_of(plan: Plan) -> dict[str, Any]:
    """Describe all that can change a fit, as a flat mapping that can be compared key by key."""
    recipe, choosing = plan.recipe, [plan.metric_specs[name] for name in plan.choosing]
    settings = {
        k: v
        for k, v in plainly(recipe.dump()).items()
        if k not in ("seeds", "views", "folds", "metrics", "refit", "latex")
    }
    parts = flatten(map_paths(settings, _content))
    parts |= flatten({"chosen by": plainly([spec.dump() for spec in choosing])})
    parts["the data's fingerprint"] = plan.data.fingerprint
    parts["the folds' fingerprint"] = plan.splitter.fingerprint
    if (groups := plan.data.groups) is not None:
        parts["the groups' fingerprint"] = digest(
            np.unique(groups, return_inverse=True)[1].tolist()
        )
    parts[f"{_CODE}the core"] = code_from(_FITTING)
    for spec in specs_in(
        [plan.task_spec, recipe.splitter, recipe.corruptors, recipe.model, choosing]
    ):
        key = _CODE + spec.component.name
        parts[key] = " ".join(sorted({*parts.get(key, "").split(), code_of(spec.component)}))
    return parts


def metric_identities(plan: Plan) -> dict[str, str]:
    """A hash of each metric's settings and code. A seed is scored again where these change."""
    specs = plan.metric_specs.items()
    return {
        name: digest([x.settings.model_dump(mode="json"), code_of(x.component)])
        for name, x in specs
    }


def differs_only_in_code(
    before: dict[str, Any], now: dict[str, Any], given: dict[str, Any]
) -> bool:
    """Whether two identities differ in nothing but code.

    Settings that new code adds or drops count as code, unless the recipe has `given` them.
    """
    written = flatten(given)
    ours = (key for key in before.keys() & now.keys() if not key.startswith(_CODE))
    added = (key for key in now.keys() - before.keys() if not key.endswith(".use"))
    regrouped = before.keys() != now.keys() and any(
        "groups'" in key for key in before.keys() ^ now.keys()
    )
    return (
        all(before[key] == now[key] for key in ours)
        and not regrouped
        and written.keys().isdisjoint(added)
    )


def plainly(dump: Any) -> Any:
    """Drop the plugins' prefixes from component names, as the code already tells them apart."""
    dump = json.loads(re.sub(r'("(?:use|task)": ")[^":]+:', r"\1", json.dumps(dump)))
    if "split" in dump and dump["split"].get("use") == USUAL_SPLITTER:
        del dump["split"]["use"]
    return dump


def digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())[:12]


def differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Describe each key whose value differs between two flattened identities."""
    return [
        f"{key} was {before.get(key, 'absent')} and is now {now.get(key, 'absent')}"
        for key in before | now
        if before.get(key, np.nan) != now.get(key, np.nan)
    ]


def flatten(value: Any, key: str = "") -> dict[str, Any]:
    """Flatten settings to the dotted keys of `--set`. A component's own key holds its name."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        flat = {key: ", ".join(str(item.get("use", item.get("name"))) for item in value)}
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
