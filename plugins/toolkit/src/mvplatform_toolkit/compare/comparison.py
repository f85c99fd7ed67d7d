"""Runs grouped into conditions. The runs of a condition share their data, protocol and masks."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvplatform import UserError, choices
from mvplatform.records import COSTS, StoredRun
from mvplatform_toolkit.compare.names import (
    condition_names,
    grouped,
    method_axes,
    method_names,
    metric_title,
    replaced,
    short,
    words,
)
from mvplatform_toolkit.compare.results import Draw, Run
from mvplatform_toolkit.compare.statistics import ranks

_MAX_NAMED = 5


@dataclass(eq=False)
class Condition:
    """Runs that can be compared seed by seed. No figure ever mixes the scores of two of these."""

    name: str
    runs: list[Run]
    draws: list[Draw]
    """The seeds that all of its runs have."""

    @property
    def data(self) -> str:
        return self.name.partition(", ")[0]

    def scores(self, metric: str) -> np.ndarray:
        """An array of shape (runs, seeds), with NaN for a run without this metric."""
        return np.array([self.of(run.scores, metric) for run in self.runs])

    def of(self, scores: dict[str, dict[Draw, float]], metric: str) -> list[float]:
        return [scores.get(metric, {}).get(draw, np.nan) for draw in self.draws]

    def gains(self, metric: str) -> np.ndarray:
        """The scores, signed so that higher is better."""
        lower = any(metric in run.lower_is_better for run in self.runs)
        return -self.scores(metric) if lower else self.scores(metric)


class Comparison:
    """All runs, with a name for each method and condition."""

    def __init__(
        self, stored: Sequence[StoredRun], validation: bool, rename: Mapping[str, str]
    ) -> None:
        """`rename` has new names for methods, data sets, metrics and the axes of figures."""
        self.validation, self.rename = validation, rename
        self.runs = [Run.of(run, run.record, validation) for run in stored if run.record]
        self.unfinished = [run.name for run in stored if not run.record]
        if not self.runs:
            raise UserError(" ".join(["There is no finished run.", *self._left_out()]))
        groups = [
            paired
            for runs in grouped(self.runs, lambda run: (run.fingerprint, run.protocol)).values()
            for paired in _paired(runs)
        ]
        self.method_axes = method_axes(groups)
        methods = method_names(groups, self.method_axes)
        conditions = condition_names(groups, self.method_axes)
        self._check_renaming({*methods.values()}, {*conditions})
        self.methods = {run: self.shown(name) for run, name in methods.items()}
        self.names = list(dict.fromkeys(self.methods.values()))
        """The methods, in the order in which they are shown."""
        self.conditions = [
            Condition(self.shown(name), runs, _shared(runs))
            for name, runs in zip(conditions, groups, strict=True)
        ]

    def _check_renaming(self, methods: set[str], conditions: set[str]) -> None:
        if not self.rename:
            return
        axes = {key for run in self.runs for key in [*run.cell, *run.settings]}
        axes |= {words(short(key)) for key in axes}
        parts = {part for name in methods | conditions for part in name.split(", ")}
        valid = {*methods, *parts, *self.metrics, *COSTS}
        for name in self.rename.keys() - valid - conditions - axes:
            raise UserError(f"There is no {name!r} to rename. {choices(name, valid)}")
        for names in (methods, conditions):
            for name, same in grouped(sorted(names), self.shown).items():
                if len(same) > 1:
                    raise UserError(f"{' and '.join(same)} cannot both be called {name!r}.")

    def shown(self, name: str) -> str:
        return replaced(name, self.rename)

    def title(self, metric: str) -> str:
        return self.rename.get(metric, metric_title(metric))

    def label(self, metric: str) -> str:
        """The metric's name as the label of an axis."""
        return "validation " * self.validation + self.title(metric)

    def stem(self, metric: str) -> str:
        """The metric's name as part of a file name."""
        return "validation-" * self.validation + metric

    @cached_property
    def metrics(self) -> list[str]:
        """The recorded metrics, without times and sizes. The task's main metric comes first."""
        names = dict.fromkeys(name for run in self.runs for name in run.scores)
        return [name for name in names if name not in COSTS]

    def checked(self, metric: str) -> str:
        if not any(metric in run.scores for run in self.runs):
            valid = {name for run in self.runs for name in run.scores}
            raise UserError(f"No run has the metric {metric!r}. {choices(metric, valid)}")
        return metric

    def with_metric(self, metric: str) -> list[Condition]:
        return [c for c in self.conditions if any(metric in run.scores for run in c.runs)]

    def means(self, metric: str) -> tuple[list[str], np.ndarray]:
        """The methods that ran in every condition with this metric, and their mean gains there."""
        found = []
        for condition in self.with_metric(metric):
            pairs = zip(condition.runs, condition.gains(metric).mean(1).tolist(), strict=True)
            found.append({self.methods[run]: mean for run, mean in pairs if math.isfinite(mean)})
        names = [name for name in self.names if all(name in means for means in found)]
        gains = [[means[name] for means in found] for name in names]
        return names, np.array(gains).reshape(len(names), len(found))

    def arrange(self, order: Sequence[str], metric: str) -> None:
        """Put these methods and data sets first. `rank` sorts the methods by this metric."""
        valid, first = {*self.names, *(c.data for c in self.conditions)}, []
        for given in order:
            for name in [given] if self.shown(given) in valid else map(str.strip, given.split(",")):
                if self.shown(name) in valid:
                    first.append(self.shown(name))
                elif name == "rank":
                    names, gains = self.means(metric)
                    first += [names[at] for at in ranks(gains).mean(1).argsort(kind="stable")]
                else:
                    listed = choices(name, [*valid, "rank"])
                    raise UserError(f"No method or data set is called {name!r}. {listed}")
        places = {name: at for at, name in enumerate(dict.fromkeys([*first, *self.names]))}
        self.names.sort(key=places.__getitem__)
        self.conditions.sort(key=lambda c: first.index(c.data) if c.data in first else len(first))
        for condition in self.conditions:
            condition.runs.sort(key=lambda run: places[self.methods[run]])
        self.runs = [run for condition in self.conditions for run in condition.runs]

    def notes(self) -> list[str]:
        """Notes on which rows and seeds were used, and on the runs that were left out."""
        notes = ["These are the scores of the validation rows."] * self.validation
        cut = [c for c in self.conditions if any(len(r.draws) > len(c.draws) for r in c.runs)]
        if cut:
            where = [f"{c.name} ({' '.join(str(seed) for seed, _ in c.draws)})" for c in cut]
            notes.append(f"Only the seeds that all methods have are used in: {_some(where)}.")
        return notes + self._left_out()

    def _left_out(self) -> list[str]:
        return [f"Unfinished, and left out: {_some(self.unfinished)}."] * bool(self.unfinished)


def _shared(runs: list[Run]) -> list[Draw]:
    return sorted(set(runs[0].draws).intersection(*(run.draws for run in runs)))


def _paired(runs: list[Run]) -> list[list[Run]]:
    """One group if all runs share a seed and its masks. Otherwise, one for each set of seeds."""
    return [runs] if _shared(runs) else list(grouped(runs, lambda r: frozenset(r.draws)).values())


def _some(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return "; ".join(names[:_MAX_NAMED]) + f"; and {more} more" * (more > 0)


def spread(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the sample deviation along the last axis. One seed has no deviation: NaN."""
    mean = scores.mean(-1)
    return mean, scores.std(-1, ddof=1) if scores.shape[-1] > 1 else np.full_like(mean, np.nan)
