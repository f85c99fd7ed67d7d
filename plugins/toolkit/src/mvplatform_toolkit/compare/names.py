"""The shortest names that tell methods apart, and the conditions that they ran under."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mvplatform_toolkit.compare.results import Run

_OF_THE_METHOD = ("model", "transforms", "transductive")
OF_THE_CONDITION = ("corruptors", "split", "select_views", "folds", "clusters", "task")
_MAX_SETTINGS_IN_A_NAME = 4
_TITLES = {
    "map": "mAP",
    "macro_auc": "macro AUC",
    "macro_f1": "macro F1",
    "balanced_acc": "balanced ACC",
    "auroc": "AUROC",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "c_index": "C-index",
    "cpu_seconds": "CPU seconds",
}


def grouped[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def short(key: str) -> str:
    """`model.losses.filtered_bce.weight` becomes `filtered_bce.weight`."""
    for prefix in ("model.", "losses.", "train.", "corruptors.", "transforms."):
        key = key.removeprefix(prefix)
    return key


def metric_title(name: str) -> str:
    """As papers spell it: `one_minus_hl` becomes `1-HL`."""
    if name in _TITLES:
        return _TITLES[name]
    bare = name.removeprefix("one_minus_")
    return "1-" * (bare != name) + (bare.upper() if len(bare) <= 3 else bare)


def replaced(name: str, by: Mapping[str, str], other: Callable[[str], str] = str) -> str:
    """A name replaced as a whole, or else each of its parts, as in `dmhnf, k=5`."""
    parts = [name] if name in by else name.split(", ")
    return ", ".join(by[part] if part in by else other(part) for part in parts)


def words(name: str) -> str:
    return name.replace("_", " ").replace(".", " ")


def method_axes(groups: Iterable[Sequence[Run]]) -> set[str]:
    """The axis `method`, and those that vary among runs on the same data and masks."""
    axes = {"method"}
    for runs in groups:
        axes |= set(_varying([run.cell for run in runs]))
    return axes


def method_names(
    groups: Sequence[Sequence[Run]], axes: Collection[str], without: Collection[str] = ()
) -> dict[Run, str]:
    """A name for each run. Two in a group are equal only if they differ only on `without`."""
    names = {run: _method(run, axes, without) for runs in groups for run in runs}

    def place(run: Run) -> tuple[str, ...]:
        return names[run], *(repr(run.at(axis)) for axis in without)

    for detail in _METHOD_DETAILS:
        clashes = [s for runs in groups for s in grouped(runs, place).values() if len(s) > 1]
        # A detail that one group needs is added in all groups, so that a method keeps one name.
        alike = grouped(names, names.__getitem__)
        for name, sets in grouped(clashes, lambda same: place(same[0])[0]).items():
            describe = detail(sets, _OF_THE_METHOD, without)
            names |= {run: _joined(name, describe(run)) for run in alike[name] if describe}
    return names


def condition_names(
    groups: Sequence[Sequence[Run]], axes: Collection[str], without: Collection[str] = ()
) -> list[str]:
    """A distinct name for each group. `axes` are the axes of the grid that name the methods."""
    names = {runs[0]: _condition(runs, {*axes, *without}) for runs in groups}
    for detail in _CONDITION_DETAILS:
        for name, same in grouped(names, names.__getitem__).items():
            if describe := len(same) > 1 and detail([same], OF_THE_CONDITION, without):
                names |= {run: _joined(name, describe(run)) for run in same}
    return list(names.values())


def _method(run: Run, axes: Collection[str], without: Collection[str]) -> str:
    cell = {key: value for key, value in run.cell.items() if key in axes and key not in without}
    # Recipes are called MODEL_DATA, and a method keeps its name from one data set to the next.
    titles = [
        value.replace(f"_{run.data}", "").removesuffix(".yaml")
        for key, value in cell.items()
        if _is_a_name(key, value)
    ]
    settings = [_setting(k, v) for k, v in cell.items() if not _is_a_name(k, v)]
    return _joined(*(titles or [run.model]), *settings)


def _condition(runs: Sequence[Run], without: Collection[str]) -> str:
    run = runs[0]
    unnamed = {*without, *run.settings, *_varying([run.cell for run in runs]), "extends"}
    variants = {k: v for k, v in run.cell.items() if k not in unnamed and _is_a_name(k, v)}
    data = variants.pop("data", run.data)
    rates = [
        f"{words(key.split('.')[1])} {rate:g}"
        for key, rate in run.settings.items()
        if key.startswith("corruptors.") and key.endswith(".rate") and key not in without
        if not (run.settings.get("folds") and key.startswith("corruptors.missing_"))
    ]
    folds = "masks of a fold file" if run.settings.get("folds") else ""
    return _joined(data, *variants.values(), folds, *rates)


def _is_a_name(key: str, value: Any) -> bool:
    return isinstance(value, str) and "." not in key


def _setting(key: str, value: Any) -> str:
    return f"{short(key)}={value:g}" if isinstance(value, float) else f"{short(key)}={value}"


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _varying(mappings: Sequence[dict[str, Any]]) -> list[str]:
    """The keys whose values differ between the mappings."""
    first: dict[str, Any] = {}
    pairs = (pair for mapping in mappings for pair in mapping.items())
    return list({key: None for key, value in pairs if first.setdefault(key, value) != value})


Describe = Callable[[Run], str] | None
Detail = Callable[[list[list[Run]], tuple[str, ...], Collection[str]], Describe]


def _settings(clashes: list[list[Run]], kinds: tuple[str, ...], skip: Collection[str]) -> Describe:
    varying = {key: None for same in clashes for key in _varying([run.settings for run in same])}
    keys = [key for key in varying if key.startswith(kinds) and key not in skip]
    if not 0 < len(keys) <= _MAX_SETTINGS_IN_A_NAME:
        return None
    return lambda run: _joined(*(_setting(k, run.settings[k]) for k in keys if k in run.settings))


def _where_it_differs(describe: Callable[[Run], str]) -> Detail:
    def detail(clashes: list[list[Run]], *_: Any) -> Describe:
        return describe if any(len(set(map(describe, same))) > 1 for same in clashes) else None

    return detail


_METHOD_DETAILS: list[Detail] = [
    _settings,
    _where_it_differs(lambda run: run.name),
    _where_it_differs(lambda run: Path(run.origin).name),
    _where_it_differs(lambda run: run.origin),
]
_CONDITION_DETAILS: list[Detail] = [
    _settings,
    _where_it_differs(lambda run: f"data {run.fingerprint[:8]}"),
    _where_it_differs(lambda run: f"protocol {run.protocol[:8]}"),
    _where_it_differs(lambda run: "seeds " + " ".join(str(seed) for seed, _ in run.draws)),
    _where_it_differs(lambda run: "masks " + " ".join(masks[:6] for _, masks in run.draws)),
]
