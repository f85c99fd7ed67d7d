"""The tables of a comparison, before they are given a format."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvplatform import UserError, choices
from mvplatform.records import rows_csv
from mvplatform_toolkit.compare import statistics
from mvplatform_toolkit.compare.comparison import COSTS, Comparison, Condition, spread
from mvplatform_toolkit.compare.names import metric_title
from mvplatform_toolkit.compare.results import Run


class Best(str):
    """A cell with the best mean of its condition."""


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)


class Report:
    """The first of `metrics` ranks the methods and is tested, against the best or a named one."""

    def __init__(
        self, comparison: Comparison, metrics: Sequence[str], against: str | None, digits: int
    ) -> None:
        self.comparison, self.against, self.digits = comparison, against, digits
        named = list(dict.fromkeys(map(comparison.checked, metrics)))
        self.metrics = named or comparison.metrics or ["seconds"]
        self.main, self.methods = self.metrics[0], comparison.methods
        if against is not None and against not in (names := set(self.methods.values())):
            raise UserError(f"No method is called {against!r}. {choices(against, names)}")
        self.verdicts = {condition: self._verdict(condition) for condition in comparison.conditions}
        self.overall = self._overall()

    def _position(self, names: list[str]) -> int | None:
        return names.index(self.against) if self.against in names else None

    def _verdict(self, condition: Condition) -> statistics.Verdict:
        reference = self._position([self.methods[run] for run in condition.runs])
        tested = self.against is None or reference is not None
        return statistics.over_seeds(condition.gains(self.main), reference, tested)

    def _overall(self) -> dict[str, tuple[float, float]]:
        """The average rank and p-value of each method that has a score in every condition."""
        means = []
        for condition in self.comparison.conditions:
            pairs = zip(condition.runs, condition.gains(self.main).mean(1), strict=True)
            means.append({self.methods[run]: mean for run, mean in pairs if np.isfinite(mean)})
        names = [name for name in means[0] if all(name in scored for scored in means)]
        if len(means) < 2 or len(names) < 2:
            return {}
        table = np.array([[scored[name] for scored in means] for name in names])
        verdict = statistics.over_conditions(table, reference := self._position(names))
        p = verdict.p if self.against is None or reference is not None else [math.nan] * len(names)
        return dict(zip(names, zip(verdict.ranks, p, strict=True), strict=True))

    def by_condition(self) -> Iterator[Table]:
        """A table for each condition, with a row for each method; then the average ranks."""
        devices = {run.device for run in self.comparison.runs}
        for condition, verdict in self.verdicts.items():
            shown = [m for m in self.metrics if any(m in run.scores for run in condition.runs)]
            columns = {"method": [self._marked(run) for run in condition.runs]}
            columns |= {metric_title(metric): self._cells(condition, metric) for metric in shown}
            if len(condition.runs) > 1:
                columns["rank"] = [_number(rank, "g") for rank in verdict.ranks]
            if np.isfinite(verdict.p).any():
                columns["p"] = list(map(_p_value, verdict.p))
            if "seconds" not in shown:
                columns["seconds"] = [f"{s:.2f}" for s in condition.scores("seconds").mean(1)]
            if len(devices) > 1:
                columns["device"] = [run.device for run in condition.runs]
            seeds = len(condition.draws)
            title = f"{condition.name} ({seeds} seed{'s' * (seeds > 1)})"
            yield Table(title, list(columns), list(map(list, zip(*columns.values(), strict=True))))
        if self.overall:
            title = f"Ranks by {metric_title(self.main)} over {len(self.verdicts)} conditions"
            ranked = sorted(self.overall, key=lambda name: self.overall[name][0])
            rows = [[name, *self._standing(name)] for name in ranked]
            yield Table(title, ["method", "average rank", "p"], rows)

    def by_metric(self) -> Iterator[Table]:
        """A table for each metric, with a row for each condition and a column for each method."""
        names = list(dict.fromkeys(self.methods.values()))
        for metric in self.metrics:
            table = Table(metric_title(metric), ["condition", *names])
            for condition in self.verdicts:
                pairs = zip(condition.runs, self._cells(condition, metric), strict=True)
                cells = {self.methods[run]: type(cell)(cell + _marks(run)) for run, cell in pairs}
                table.rows.append([condition.name, *(cells.get(name, "") for name in names)])
            if self.overall and metric == self.main:
                ranks, p = zip(*map(self._standing, names), strict=True)
                table.rows += [["average rank", *ranks], ["p", *p]]
            yield table

    def _standing(self, name: str) -> tuple[str, str]:
        rank, p = self.overall.get(name, (math.nan, math.nan))
        return _number(rank, ".2f"), _p_value(p)

    def _marked(self, run: Run) -> str:
        return self.methods[run] + _marks(run)

    def _cells(self, condition: Condition, metric: str) -> list[str]:
        form = ",.0f" if metric == "parameters" else f".{self.digits}f"
        means, deviations = spread(condition.scores(metric))
        cells = [
            _number(mean, form) + f" ± {deviation:{form}}" * bool(np.isfinite(deviation))
            for mean, deviation in zip(means.tolist(), deviations.tolist(), strict=True)
        ]
        gains = condition.gains(metric).mean(1)
        best = (gains == np.fmax.reduce(gains)) & (len(cells) > 1)
        return [Best(cell) if won else cell for cell, won in zip(cells, best, strict=True)]

    def notes(self, pivot: bool = False) -> list[str]:
        runs, notes = self.comparison.runs, self.comparison.notes()
        if any(run.transductive for run in runs):
            notes.append("† Transductive: it saw the features of the test rows.")
        else:
            notes.append("No run saw the features of the test rows.")
        if any(run.collapsed for run in runs):
            notes.append("‡ Its clusters collapsed in at least one seed.")
        against = f"{metric_title(self.main)} against {self.against or 'the best'}"
        if not pivot and any(np.isfinite(verdict.p).any() for verdict in self.verdicts.values()):
            notes.append(f"p in a condition: paired t-test of {against}, with Holm's correction.")
        if self.overall:
            notes.append(f"p of a rank: Wilcoxon test of {against}, with Holm's correction.")
        if len(self.verdicts) > 1:
            notes.append("Conditions differ in data, protocol or masks, and are never pooled.")
            if len(self.overall) < len(set(self.methods.values())) > 1:
                notes.append("Average ranks are only among methods that ran in every condition.")
        return notes

    def csv(self) -> bytes:
        """A row for each run, with every digit."""
        rows = [row for condition in self.verdicts for row in self._records(condition)]
        return rows_csv(list(rows[0]), [list(row.values()) for row in rows])

    def _records(self, condition: Condition) -> Iterator[dict[str, Any]]:
        verdict = self.verdicts[condition]
        spreads = {m: spread(condition.scores(m)) for m in [*self.metrics, *COSTS]}
        for number, run in enumerate(condition.runs):
            average_rank, overall_p = self.overall.get(self.methods[run], (math.nan, math.nan))
            yield {
                "condition": condition.name,
                "method": self.methods[run],
                "seeds": len(condition.draws),
                **{
                    f"{metric}_{name}": float(values[number])
                    for metric, pair in spreads.items()
                    for name, values in zip(("mean", "std"), pair, strict=True)
                },
                "rank": float(verdict.ranks[number]),
                "p": float(verdict.p[number]),
                "average_rank": float(average_rank),
                "average_rank_p": float(overall_p),
                **{key: getattr(run, key) for key in _DESCRIBED},
            }


_DESCRIBED = "transductive", "collapsed", "device", "data", "fingerprint", "protocol", "origin"


def _marks(run: Run) -> str:
    signs = "†" * run.transductive + "‡" * run.collapsed
    return signs and f" {signs}"


def _number(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else _number(p, ".3f")
