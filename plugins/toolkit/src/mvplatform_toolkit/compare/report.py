"""The tables of a comparison: one for each condition, one for each metric, or CSV."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mvplatform import UserError, choices
from mvplatform.records import COSTS, rows_csv
from mvplatform_toolkit.compare import statistics
from mvplatform_toolkit.compare.comparison import Comparison, Condition, spread
from mvplatform_toolkit.compare.results import Run
from mvplatform_toolkit.compare.tables import (
    Cell,
    Row,
    Score,
    Table,
    number,
    p_statement,
    p_value,
    places,
)

TRANSDUCTIVE = "† Transductive: it saw the features of the test rows."
COLLAPSED = "‡ Its clusters collapsed in at least one seed."
_DESCRIBED = "transductive", "collapsed", "device", "data", "fingerprint", "protocol", "origin"
_FORMS = {"parameters": ",.0f", "seconds": ".2f", "cpu_seconds": ".2f"}


class Report:
    """The first of `metrics` ranks the methods and is tested, against the best or a named one."""

    def __init__(
        self,
        comparison: Comparison,
        metrics: Sequence[str],
        against: str | None,
        digits: int,
        deviation: bool,
    ) -> None:
        self.comparison, self.digits, self.deviation = comparison, digits, deviation
        self.against = against and comparison.shown(against)
        named = list(dict.fromkeys(map(comparison.checked, metrics)))
        self.metrics = named or comparison.metrics or ["seconds"]
        self.main, self.methods = self.metrics[0], comparison.methods
        if against is not None and self.against not in (names := comparison.names):
            raise UserError(f"No method is called {against!r}. {choices(against, names)}")

    def reference(self, names: list[str]) -> int | None:
        return names.index(self.against) if self.against in names else None

    def tests(self, condition: Condition, metric: str) -> np.ndarray:
        """Each run's p-value. There is none where the method of `against` did not run."""
        reference = self.reference([self.methods[run] for run in condition.runs])
        if metric == "parameters" or (self.against and reference is None):
            return np.full(len(condition.runs), np.nan)
        return statistics.over_seeds(condition.gains(metric), reference)

    def form(self, metric: str) -> str:
        return _FORMS.get(metric, f".{self.digits}f")

    def scores(self, condition: Condition, metric: str) -> list[Score]:
        form, (means, deviations) = self.form(metric), spread(condition.scores(metric))
        has_deviation = self.deviation and metric != "parameters"
        best = places(condition.gains(metric).mean(1), 1)
        return [
            Score(number(mean, form), number(deviation, form) * has_deviation, "", place)
            for mean, deviation, place in zip(
                means.tolist(), deviations.tolist(), best, strict=True
            )
        ]

    @cached_property
    def verdicts(self) -> dict[Condition, statistics.Verdict]:
        return {
            x: statistics.Verdict(
                statistics.ranks(x.gains(self.main).mean(1)), self.tests(x, self.main)
            )
            for x in self.comparison.conditions
        }

    @cached_property
    def overall(self) -> dict[str, tuple[float, float]]:
        """The average rank and p-value of each method that has a score in every condition."""
        names, gains = self.comparison.means(self.main)
        if min(gains.shape) < 2:
            return {}
        verdict = statistics.over_conditions(gains, reference := self.reference(names))
        p = verdict.p if self.against is None or reference is not None else [math.nan] * len(names)
        return dict(zip(names, zip(verdict.ranks, p, strict=True), strict=True))

    def by_condition(self, time: str) -> Iterator[Table]:
        """A table for each condition, with a row for each method; then the average ranks."""
        devices, title = {run.device for run in self.comparison.runs}, self.comparison.title
        for condition, verdict in self.verdicts.items():
            shown = [m for m in self.metrics if any(m in run.scores for run in condition.runs)]
            names = [f"{self.methods[run]} {marks(run)}".rstrip() for run in condition.runs]
            columns: list[tuple[str, Sequence[Cell]]] = [("method", names)]
            columns += [(title(metric), self.scores(condition, metric)) for metric in shown]
            if len(condition.runs) > 1:
                columns.append(("rank", [number(rank, "g") for rank in verdict.ranks]))
            if np.isfinite(verdict.p).any():
                columns.append(("p", list(map(p_value, verdict.p))))
            if time not in shown:
                seconds = condition.scores(time).mean(1)
                columns.append((title(time), [number(x, self.form(time)) for x in seconds]))
            if len(devices) > 1:
                columns.append(("device", [run.device for run in condition.runs]))
            header, cells = zip(*columns, strict=True)
            seeds = len(condition.draws)
            rows = [list(row) for row in zip(*cells, strict=True)]
            yield Table(f"{condition.name} ({seeds} seed{'s' * (seeds > 1)})", [*header], [rows])
        if self.overall:
            count = len(self.comparison.with_metric(self.main))
            ranked = sorted(self.overall, key=lambda name: self.overall[name][0])
            yield Table(
                f"Ranks by {title(self.main)} over {count} conditions",
                ["method", "average rank", "p"],
                [[[name, *self._standing(name)] for name in ranked]],
            )

    def by_metric(self) -> Iterator[Table]:
        """A table for each metric, with a row for each condition and a column for each method."""
        names = self.comparison.names
        for metric in self.metrics:
            groups: list[list[Row]] = [[]]
            for condition in self.comparison.with_metric(metric):
                pairs = zip(condition.runs, self.scores(condition, metric), strict=True)
                cells = {self.methods[run]: replace(x, marks=marks(run)) for run, x in pairs}
                groups[0].append([condition.name, *(cells.get(name, "") for name in names)])
            if self.overall and metric == self.main:
                ranks, p = zip(*map(self._standing, names), strict=True)
                groups.append([["average rank", *ranks], ["p", *p]])
            yield Table(self.comparison.title(metric), ["condition", *names], groups)

    def _standing(self, name: str) -> tuple[str, str]:
        rank, p = self.overall.get(name, (math.nan, math.nan))
        return number(rank, ".2f"), p_value(p)

    def notes(self, pivot: bool = False) -> list[str]:
        runs, notes = self.comparison.runs, self.comparison.notes()
        saw = any(run.transductive for run in runs)
        notes.append(TRANSDUCTIVE if saw else "No run saw the features of the test rows.")
        notes += [COLLAPSED] * any(run.collapsed for run in runs)
        against = f"{self.comparison.title(self.main)} against {self.against or 'the best'}"
        if not pivot and any(np.isfinite(verdict.p).any() for verdict in self.verdicts.values()):
            notes.append(f"p in a condition: paired t-test of {against}, with Holm's correction.")
        if self.overall:
            notes.append(f"p of a rank: Wilcoxon test of {against}, with Holm's correction.")
        notes += self.friedman([self.main])
        if len(self.comparison.conditions) > 1:
            notes.append("Conditions differ in data, protocol or masks, and are never pooled.")
            if len(self.overall) < len(self.comparison.names) > 1:
                notes.append("Average ranks are only among methods that ran in every condition.")
        return notes

    def friedman(self, metrics: Sequence[str]) -> list[str]:
        """A note on Friedman's test of each of these metrics, where it can be made."""
        found = defaultdict(list)
        for metric in metrics:
            if not math.isnan(p := statistics.friedman(self.comparison.means(metric)[1])):
                found[p_statement(p)].append(self.comparison.title(metric))
        verdicts = "; ".join(f"{p} for {', '.join(titles)}" for p, titles in found.items())
        conditions = self.comparison.conditions
        shared = len({x.runs[0].fingerprint for x in conditions}) < len(conditions)
        caution = " Conditions on the same data are not independent, so it is optimistic." * shared
        return [f"Friedman's test of the ranks: {verdicts}.{caution}"] * bool(found)

    def csv(self) -> bytes:
        """A row for each run, with every digit."""
        rows = [row for condition in self.verdicts for row in self._records(condition)]
        return rows_csv(list(rows[0]), [list(row.values()) for row in rows])

    def _records(self, condition: Condition) -> Iterator[dict[str, Any]]:
        verdict = self.verdicts[condition]
        spreads = {m: spread(condition.scores(m)) for m in [*self.metrics, *COSTS]}
        for at, run in enumerate(condition.runs):
            average_rank, overall_p = self.overall.get(self.methods[run], (math.nan, math.nan))
            yield {
                "condition": condition.name,
                "method": self.methods[run],
                "seeds": len(condition.draws),
                **{
                    f"{metric}_{name}": float(values[at])
                    for metric, pair in spreads.items()
                    for name, values in zip(("mean", "std"), pair, strict=True)
                },
                "rank": float(verdict.ranks[at]),
                "p": float(verdict.p[at]),
                "average_rank": float(average_rank),
                "average_rank_p": float(overall_p),
                **{key: getattr(run, key) for key in _DESCRIBED},
            }


def marks(run: Run) -> str:
    return "†" * run.transductive + "‡" * run.collapsed
