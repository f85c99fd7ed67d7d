"""The one rule by which `extends`, `--set`, `grid` and a component's defaults combine."""

from typing import Any

from mvplatform.errors import UserError, choices
from mvplatform.registry import bare


def merge(base: Any, change: Any) -> Any:
    """Mappings merge, lists replace, and a changed `use` drops the old settings.

    A mapping applied to a list addresses its items by name, or by number from 0; `null` removes
    the item.
    """
    if not isinstance(change, dict):
        is_same = isinstance(base, dict) and "use" in base and base["use"] == change
        return base | {"use": change} if is_same else change
    if isinstance(base, list):
        return _merge_items(base, change)
    base = spelt_out(base)
    if not isinstance(base, dict) or change.get("use", base.get("use")) != base.get(
        "use", change.get("use")
    ):
        return change
    return base | {key: merge(base.get(key), value) for key, value in change.items()}


def spelt_out(value: Any) -> Any:
    """A bare name stands for `{use: name}`."""
    return {"use": value} if isinstance(value, str) else value


def item_names(items: list[Any]) -> list[str]:
    """What addresses each item of a list: its `use` or `name` if unique, else its number."""
    mappings = (item if isinstance(item, dict) else {} for item in map(spelt_out, items))
    uses = [item.get("use", item.get("name")) for item in mappings]
    uses = [bare(use) if isinstance(use, str) else None for use in uses]
    return [
        use if isinstance(use, str) and uses.count(use) == 1 else str(number)
        for number, use in enumerate(uses)
    ]


def _is_qualified(item: Any) -> bool:
    return isinstance(item := spelt_out(item), dict) and ":" in str(item.get("use"))


def _merge_items(items: list[Any], changes: dict[Any, Any]) -> list[Any]:
    names = item_names(items)
    positions = {str(number): number for number in range(len(items))}
    positions |= {name: number for number, name in enumerate(names)}
    positions |= {spelt_out(x)["use"]: at for at, x in enumerate(items) if _is_qualified(x)}
    merged = list(items)
    for name, change in changes.items():
        if str(name) not in positions:
            raise UserError(f"the list has no item {name!r}. {choices(str(name), names)}")
        merged[positions[str(name)]] = merge(merged[positions[str(name)]], change)
    return [item for item in merged if item is not None]
