"""What a search may change: ranges and choices of dotted settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from mvplatform import UserError

Space = dict[str, BaseDistribution]
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\.\.({_NUMBER})")
_FORMS = "KEY=LOW..HIGH or KEY=A,B,C, as in model.train.lr=1e-4..1e-2"


def parse(texts: Iterable[str], settings: Mapping[str, Any]) -> Space:
    """A range is logarithmic if it spans a factor of ten. Choices stay texts, for `--set`."""
    space: Space = {}
    for text in texts:
        key, _, values = text.partition("=")
        if key.split(".")[0] not in ("model", "transforms"):
            raise UserError(
                f"--search {key}: only settings under model and transforms can be tuned. "
                "The others change the rows that judge the search."
            )
        if key in space:
            raise UserError(f"--search names {key} twice.")
        if ends := _RANGE.fullmatch(values.strip()):
            whole = all(end.lstrip("+-").isdigit() for end in ends.groups())
            whole = whole and not isinstance(settings.get(key), float)
            space[key] = _range(key, float(ends[1]), float(ends[2]), whole)
        else:
            space[key] = _choices(key, values)
    return space


def _range(key: str, low: float, high: float, whole: bool = False) -> BaseDistribution:
    if not low < high < float("inf"):
        raise UserError(f"--search {key}: {low:g}..{high:g} should go from low to high.")
    log = low > 0 and high >= 10 * low
    return IntDistribution(int(low), int(high), log) if whole else FloatDistribution(low, high, log)


def _choices(key: str, values: str) -> BaseDistribution:
    listed = f"[{values}]"
    try:
        (node,) = yaml.compose_all(listed, yaml.SafeLoader)
        items = node.value
    except (yaml.YAMLError, RecursionError):
        items = []
    texts = dict.fromkeys(listed[item.start_mark.index : item.end_mark.index] for item in items)
    if len(texts) < 2:
        raise UserError(f"--search takes {_FORMS}: got {key}={values}.")
    return CategoricalDistribution(list(texts))


def usual(settings: Mapping[str, Any]) -> Space:
    """Ranges around the recipe's own values, for the settings that most models name alike."""
    space: Space = {}
    weights = [key for key in settings if re.search(r"\.losses\.\w+\.weight$", key)]
    for key, value in settings.items():
        name = key.rpartition(".")[2]
        if not key.startswith("model.") or type(value) not in (int, float):
            continue
        if _set_by_every_stage(key, settings):
            continue
        # Only the ratios of the losses matter, so the first keeps its weight.
        if (name in ("lr", "weight_decay") or key in weights[1:]) and value > 0:
            space[key] = _range(key, value / 10, value * 10)
        elif name.endswith("dropout"):
            space[key] = _range(key, 0, 0.7)
        elif name == "k":
            space[key] = _range(key, max(1, value // 3), 3 * value, whole=True)
    if not space:
        numbers = [
            k for k, v in settings.items() if k.startswith("model.") and type(v) in (int, float)
        ]
        raise UserError(
            f"The model {settings['model']!r} has none of the settings that are tuned by default. "
            f"Say --search {_FORMS}. Its numeric settings: {', '.join(numbers) or 'none'}."
        )
    return space


def _set_by_every_stage(key: str, settings: Mapping[str, Any]) -> bool:
    train, _, name = key.rpartition(".")
    stages = {
        x.split(".")[key.count(".") + 1] for x in settings if x.startswith(f"{train}.stages.")
    }
    return bool(stages) and all(f"{train}.stages.{stage}.{name}" in settings for stage in stages)


def extremes(distribution: Any) -> list[Any]:
    """The values to check before a search starts."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]


def spelt(distribution: BaseDistribution) -> str:
    """The range or the choices, written as `--search` takes them."""
    if isinstance(distribution, CategoricalDistribution):
        return ",".join(map(str, distribution.choices))
    return "..".join(f"{end:.10g}" for end in extremes(distribution))
