"""What a run is called in MLflow, and which earlier runs it supersedes."""

from typing import Any

from mvplatform.recipe.document import Document
from mvplatform.records.identity import digest, flatten

_NOT_A_VARIANT = ("seeds", "metrics", "refit", "views", "folds", "grid", "latex")
_OBVIOUS = ("model.", "losses.", "train.", "corruptors.", "transforms.")


def method(about: dict[str, Any]) -> str:
    """The name that a study's axis `method` gives the run, or else its model."""
    return str(about["cell"].get("method", about["model"]))


def variant(about: dict[str, Any], document: Document) -> str:
    """What tells a run from others of its method and data: its recipe or cell, and its options."""
    model, data = about["model"], about["data"]["name"]
    changes = dict(about["cell"]) or {"recipe": document.name}
    for option in (layer for layer in document.layers if layer.key):
        changes |= {k: v for k, v in flatten(option.values).items() if _is_a_variant(k)}
    path = about["settings"].get("views.path")
    said = {
        str(x).casefold() for x in (method(about), data, f"{model}_{data}", "recipe", path) if x
    }
    return ", ".join(_setting(k, v) for k, v in changes.items() if str(v).casefold() not in said)


def _is_a_variant(key: str) -> bool:
    return key.partition(".")[0] not in _NOT_A_VARIANT


def _setting(key: str, value: Any) -> str:
    if isinstance(value, str) and "." not in key:
        return value
    for prefix in _OBVIOUS:
        key = key.removeprefix(prefix)
    # A search proposes numbers with sixteen digits.
    return f"{key}={float(f'{value:g}') if isinstance(value, float) else value}"


def lineage(given: dict[str, Any], identity: dict[str, Any]) -> str:
    """A key that stays the same for one recipe and data set when the code or defaults change."""
    settings = {key: str(value) for key, value in flatten(given).items() if _is_a_variant(key)}
    fixed = {k: v for k, v in identity.items() if k.endswith("fingerprint") or k == "chosen by"}
    return digest([settings, fixed])
