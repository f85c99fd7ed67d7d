"""A paper's main table: data sets and metrics in rows, and methods in columns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from mvplatform.records import COSTS
from mvplatform_toolkit.compare import statistics
from mvplatform_toolkit.compare.comparison import Condition
from mvplatform_toolkit.compare.names import grouped
from mvplatform_toolkit.compare.report import COLLAPSED, TRANSDUCTIVE, Report
from mvplatform_toolkit.compare.tables import Cell, Row, Score, Table, places

WORSE, BETTER = "•", "◦"


class Paper:
    """Each metric is tested and ranked by itself."""

    def __init__(self, report: Report) -> None:
        self.report, self.comparison = report, report.comparison
        self.names, runs = self.comparison.names, self.comparison.runs
        self.lower = {metric for run in runs for metric in run.lower_is_better}
        # Where every run is transductive, as in clustering, a mark would tell none apart.
        self.marks_transductive = len({run.transductive for run in runs}) > 1
        self.transductive = {
            name
            for name, own in grouped(runs, report.methods.__getitem__).items()
            if self.marks_transductive and all(run.transductive for run in own)
        }
        self.outcomes = {name: Counter[str]() for name in self.names}
        """How often each method was worse than its reference, better, or neither."""

    def table(self) -> Table:
        conditions, metrics = self.comparison.conditions, self.report.metrics
        names, protocol = _short_names(conditions)
        groups = [
            _headed(name, [self._row(x, metric) for metric in metrics if _has(x, metric)])
            for name, x in zip(names, conditions, strict=True)
        ]
        groups.append(ranks := _headed("Average rank", list(self._ranks())))
        if self.report.against and any(self.outcomes.values()):
            groups.append([[f"{WORSE}/tie/{BETTER}", "", *map(self._tally, self.names)]])
        header = [name + " †" * (name in self.transductive) for name in self.names]
        return Table(
            "Comparison of the methods",
            ["Data set", "Metric", *header],
            [group for group in groups if group],
            stubs=2,
            notes=[*protocol, *self._notes(bool(ranks))],
        )

    def _title(self, metric: str) -> str:
        return self.comparison.title(metric) + " ↓" * (metric in self.lower)

    def _row(self, condition: Condition, metric: str) -> Row:
        methods = [self.report.methods[run] for run in condition.runs]
        scores, p = self.report.scores(condition, metric), self.report.tests(condition, metric)
        gains, reference = condition.gains(metric).mean(1), self.report.reference(methods)
        cells = {}
        for at, (run, score) in enumerate(
            zip(condition.runs, self._placed(scores, metric), strict=True)
        ):
            is_better = reference is not None and gains[at] > gains[reference]
            mark = (BETTER if is_better else WORSE) if p[at] < statistics.LEVEL else ""
            if np.isfinite(p[at]) and metric not in COSTS:
                self.outcomes[methods[at]][mark] += 1
            if self.marks_transductive and methods[at] not in self.transductive:
                mark += "†" * run.transductive
            cells[methods[at]] = replace(score, marks=mark + "‡" * run.collapsed)
        return [self._title(metric), *self._in_order(cells)]

    def _placed(self, scores: list[Score], metric: str | None = None) -> list[Score]:
        """Mark the best two by their printed values, so that equal numbers get equal marks."""
        sign = -1 if metric is None or metric in self.lower else 1
        printed = np.array([float(score.mean.replace(",", "") or "nan") for score in scores])
        return [
            replace(x, place=at) for x, at in zip(scores, places(sign * printed, 2), strict=True)
        ]

    def _in_order(self, cells: dict[str, Score]) -> list[Cell]:
        return [cells[x] if x in cells and cells[x].mean else "-" for x in self.names]

    def _ranks(self) -> Iterator[Row]:
        """Each metric's average ranks over the conditions. One condition averages its metrics."""
        title, (first, *others) = self.comparison.title, self.comparison.conditions
        found = {title(metric): self.comparison.means(metric) for metric in self.report.metrics}
        if not others and (metrics := [x for x in self.report.metrics if x not in COSTS]):
            gains = np.column_stack([first.gains(metric).mean(1) for metric in metrics])
            whole = np.isfinite(gains).all(1)
            names = [self.report.methods[run] for run in compress(first.runs, whole)]
            found = {"all": (names, gains[whole])}
        for name, (names, gains) in found.items():
            if min(gains.shape) > 1:
                scores = [Score(f"{rank:.2f}") for rank in statistics.ranks(gains).mean(1)]
                cells = dict(zip(names, self._placed(scores), strict=True))
                yield [name, *self._in_order(cells)]

    def _tally(self, name: str) -> str:
        counts = self.outcomes[name]
        return "/".join(str(counts[mark]) for mark in (WORSE, "", BETTER)) if counts else ""

    def _notes(self, is_ranked: bool) -> Iterator[str]:
        comparison, against = self.comparison, self.report.against
        counts = sorted({len(condition.draws) for condition in comparison.conditions})
        seeds = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        figures = "Mean ± standard deviation" if self.report.deviation else "Mean"
        yield "One seed." if seeds == "1" else f"{figures} over {seeds} seeds."
        if self.lower.intersection(self.report.metrics):
            yield "↓ Lower is better."
        if any(self.outcomes.values()):
            verdict = f"than {against}, and {BETTER} better" if against else "than the best"
            family = "in" if against else "for all pairs in"
            yield (
                f"{WORSE} Significantly worse {verdict} (paired t-test with Holm's correction "
                f"{family} each row, p < {statistics.LEVEL})."
            )
        if self.marks_transductive:
            yield TRANSDUCTIVE
        if any(run.collapsed for run in comparison.runs):
            yield COLLAPSED
        if is_ranked and len(comparison.means(self.report.main)[0]) < len(self.names):
            yield "Average ranks are among the methods that ran on every data set."
        yield from self.report.friedman([x for x in self.report.metrics if x not in COSTS])
        yield from comparison.notes()


def _has(condition: Condition, metric: str) -> bool:
    return any(metric in run.scores for run in condition.runs)


def _headed(name: str, rows: list[Row]) -> list[Row]:
    return [["" if at else name, *row] for at, row in enumerate(rows)]


def _short_names(conditions: list[Condition]) -> tuple[list[str], list[str]]:
    """The names of the conditions, and notes that hold what all names of a data set share."""
    names, shared = {}, {}
    for data, alike in grouped(conditions, lambda condition: condition.data).items():
        parts = [condition.name.split(", ")[1:] for condition in alike]
        common = [part for part in parts[0] if all(part in own for own in parts)]
        shared[data] = ", ".join(common)
        for condition, own in zip(alike, parts, strict=True):
            names[condition] = ", ".join([data, *(part for part in own if part not in common)])
    protocols = grouped(shared, shared.__getitem__)
    notes = [
        f"{'Protocol' if len(protocols) == 1 else ', '.join(data)}: {protocol}."
        for protocol, data in protocols.items()
        if protocol
    ]
    return [names[condition] for condition in conditions], notes
