"""`mvp compare` and `mvp plot` as Python functions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from mvplatform import UserError, choices, read_runs
from mvplatform.records import rows_csv
from mvplatform_toolkit.compare import formats
from mvplatform_toolkit.compare.comparison import Comparison
from mvplatform_toolkit.compare.latex import latex
from mvplatform_toolkit.compare.paper import Paper
from mvplatform_toolkit.compare.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TIMES = {"wall": "seconds", "cpu": "cpu_seconds"}
_KEYS = {
    "terminal": "* marks the best, and + the second best.",
    "markdown": "The best is in bold, and the second best is underlined.",
    "latex": "The best is in bold, and the second best is underlined.",
    "csv": "",
}


def table(
    *folders: str | os.PathLike[str],
    experiments: Iterable[str] = (),
    metrics: Sequence[str] = (),
    validation: bool = False,
    order: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    **options: Any,
) -> str:
    """The text that `mvp compare` prints, for the same folders and options.

    The other options are `paper`, `pivot`, `against`, `format`, `digits`, `deviation`, `time`,
    `caption` and `label`. For example, `table("runs/study", paper=True, format="latex")`.
    """
    metrics, order = _names(metrics), _names(order)
    comparison = compared(folders, experiments, metrics, validation, order, rename)
    return click.unstyle(tabulated(comparison, metrics, **options)[0])


def plot(
    *folders: str | os.PathLike[str],
    experiments: Iterable[str] = (),
    metrics: Sequence[str] = (),
    validation: bool = False,
    order: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    figures: Sequence[str] = (),
    time: str = "wall",
    **look: Any,
) -> dict[str, Figure]:
    """The matplotlib figures that `mvp plot` saves, by the names of their files.

    The other options are `size`, `font`, `font_size`, `title`, `xlabel`, `ylabel`, `legend` and
    `style`. For example, `plot("runs/study", figures=["ranks"], size=(3.3, 1.6))`.
    """
    from mvplatform_toolkit.figures import output
    from mvplatform_toolkit.figures.style import Look

    metrics, order, figures = _names(metrics), _names(order), _names(figures)
    comparison = compared(folders, experiments, metrics, validation, order, rename)
    with Look(**look).applied():
        return dict(output.drawn(comparison, metrics, figures, time_metric(comparison, time)))


def compared(
    folders: Iterable[str | os.PathLike[str]],
    experiments: Iterable[str],
    metrics: Sequence[str],
    validation: bool,
    order: Sequence[str],
    rename: Mapping[str, str] | None,
) -> Comparison:
    runs = read_runs(*folders, experiments=experiments, metrics=metrics, validation=validation)
    comparison = Comparison(runs, validation, rename or {})
    comparison.arrange(order, comparison.checked([*metrics, *comparison.metrics, "seconds"][0]))
    return comparison


def time_metric(comparison: Comparison, time: str) -> str:
    if time not in _TIMES:
        raise UserError(f"There is no time {time!r}. {choices(time, _TIMES)}")
    return comparison.checked(_TIMES[time])


def tabulated(
    comparison: Comparison,
    metrics: Sequence[str],
    *,
    paper: bool = False,
    pivot: bool = False,
    against: str | None = None,
    format: str = "terminal",
    digits: int = 3,
    deviation: bool = True,
    time: str = "wall",
    caption: str | None = None,
    label: str | None = None,
) -> tuple[str, list[str]]:
    """The text of the tables, and any notes that the format cannot hold, as in CSV."""
    if format not in _KEYS:
        raise UserError(f"There is no format {format!r}. {choices(format, _KEYS)}")
    if paper and pivot:
        raise UserError("--paper and --pivot are two layouts. Choose one of them.")
    if label is not None and not re.fullmatch(r"[\w:./-]+", label, re.ASCII):
        raise UserError(f"A label has only letters, digits and : . / _ -, unlike {label!r}.")
    report = Report(comparison, metrics, against, digits, deviation)
    if paper:
        tables = [main := Paper(report).table()]
        notes = main.notes + [_KEYS[format]] * (len(comparison.names) > 1)
        if format == "csv":
            return rows_csv(main.header, _filled_down(main.rows)).decode(), main.notes
    elif format == "csv":
        return report.csv().decode(), report.notes()
    else:
        seconds = time_metric(comparison, time)
        tables = list(report.by_metric() if pivot else report.by_condition(seconds))
        key = [f"Mean{' ± deviation' * deviation} over the seeds; * marks the best."] * (
            format == "terminal"
        )
        notes = key + report.notes(pivot)
    if caption:
        several = len(tables) > 1
        tables = [replace(x, title=caption + f": {x.title}" * several) for x in tables]
    if format == "latex":
        given = {name: text for run in comparison.runs for name, text in run.latex.items()}
        titles = {comparison.title(name): given[name] for name in given if name in report.metrics}
        lines = latex(tables, notes, given | titles, label)
    else:
        lines = getattr(formats, format)(tables, notes)
    return "".join(f"{line}\n" for line in lines), []


def _names(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _filled_down(rows: Iterable[Sequence[Any]]) -> Iterable[list[str]]:
    name = ""
    for first, *rest in rows:
        yield [name := first or name, *map(str, rest)]
