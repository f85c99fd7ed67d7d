"""An explanation as tables for a terminal, and as JSON."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.table import Table

from mvplatform.evaluation import Estimate
from mvplatform_toolkit.explain.explanation import Explanation
from mvplatform_toolkit.explain.features import SHOWN
from mvplatform_toolkit.explain.held_out import HeldOut
from mvplatform_toolkit.explain.views import Score


def report(found: Explanation, held: HeldOut, retrained: bool) -> Iterator[str | Table]:
    plan, metric = held.plan, found.metric
    rows = f"{found.rows:,} {'held-out rows' if plan.task.supervised else 'rows'}"
    rows += f", by {len(held.folds)}-fold cross-validation" * (len(held.folds) > 1)
    yield f"{metric} is {_spelt(found.score)} on {rows}. Brackets hold 95% intervals."
    if not plan.data.labels:
        yield "The data has no classes, so scores are against the clusters found with all views."
    if len(found.views) > 1:
        how = "Each score is of a new fit" if retrained else "Views are hidden from the same model"
        yield f"\nEach view, on the rows that have it. {how}."
        yield from _views(found)
        yield "\nEach pattern of views, on the rows that have at least those."
        yield _patterns(found)
    total = sum(view.features for view in plan.data.views)
    yield f"\nFeatures: how much worse {found.feature_metric} gets when one is shuffled."
    leading = found.features[:SHOWN]
    yield _table(
        ["view", "feature", "importance"],
        ([x.view, x.name, _spelt(x.importance, "+.4f")] for x in leading),
        names=2,
    )
    if len(found.features) < total:
        yield (
            f"Of {total:,} features, the {len(found.features):,} to which the model responds most "
            "were measured. --top 0 measures all."
        )


def _views(found: Explanation) -> Iterator[str | Table]:
    yield _table(
        ["view", "rows", f"{found.metric} alone", "without it", "change without it"],
        ([x.view, *_cells(x.alone)[:2], *_cells(x.removed)[1:]] for x in found.views),
    )
    changes = {x.view: x.removed.change for x in found.views if x.removed}
    if spare := [repr(view) for view, x in changes.items() if x.low <= 0 <= x.high]:
        yield f"Removing any one of these views makes no clear change: {', '.join(spare)}."


def _patterns(found: Explanation) -> Table:
    header = ["views", "rows", found.metric, "change from all views"]
    rows = [[" + ".join(x.views), *_cells(x.given), *_cells(x.natural)[:2]] for x in found.patterns]
    if any(x.natural and len(x.views) < len(found.views) for x in found.patterns):
        header += ["rows with only these", f"their {found.metric}"]
    return _table(header, (row[: len(header)] for row in rows))


def _cells(score: Score | None) -> list[str]:
    if not score:
        return [""] * 3
    change = _spelt(score.change, "+.3f") if any(score.change) else "0"
    return [f"{score.rows:,}", _spelt(score.score), change]


def _spelt(estimate: Estimate, form: str = ".3f") -> str:
    value, low, high = (f"{x:{form}}" if math.isfinite(x) else "" for x in estimate)
    return f"{value} ({low} to {high})" if low else value


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for number, title in enumerate(header):
        table.add_column(title, justify="left" if number < names else "right", overflow="fold")
    for row in rows:
        table.add_row(*(cell if cell.isprintable() else repr(cell) for cell in row))
    return table


def as_json(found: Explanation) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Estimate):
            return {key: x if math.isfinite(x) else None for key, x in value._asdict().items()}
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return [*map(plain, value)] if isinstance(value, list) else value

    return json.dumps(plain(asdict(found)))
