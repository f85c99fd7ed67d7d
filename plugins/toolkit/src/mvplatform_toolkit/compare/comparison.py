"""Runs sorted into conditions: sets that met the same data, protocol and masks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvplatform import UserError, choices
from mvplatform_toolkit.compare.names import condition_names, grouped, method_axes, method_names
from mvplatform_toolkit.compare.results import Draw, Results, Run

COSTS = ("seconds", "parameters")
_MAX_NAMED = 5


@dataclass(eq=False)
class Condition:
    """Runs that can be compared seed by seed. No figure ever mixes the scores of two of these."""

    name: str
    runs: list[Run]
    draws: list[Draw]
    """The seeds that all of its runs have."""

    def scores(self, metric: str) -> np.ndarray:
        """(runs, seeds), NaN for a run without this metric."""
        return np.array([self.of(run.scores, metric) for run in self.runs])

    def of(self, scores: dict[str, dict[Draw, float]], metric: str) -> list[float]:
        return [scores.get(metric, {}).get(draw, np.nan) for draw in self.draws]

    def gains(self, metric: str) -> np.ndarray:
        """The scores, signed so that higher is better."""
        lower = any(metric in run.lower_is_better for run in self.runs)
        return -self.scores(metric) if lower else self.scores(metric)


class Comparison:
    """All runs, with a name for each method and condition."""

    def __init__(self, results: Results) -> None:
        self.runs, self.unfinished = results.runs, results.unfinished
        self.validation = results.validation
        if not self.runs:
            raise UserError(" ".join(["There is no finished run.", *self._left_out()]))
        groups = [
            paired
            for runs in grouped(self.runs, lambda run: (run.fingerprint, run.protocol)).values()
            for paired in _paired(runs)
        ]
        self.method_axes = method_axes(groups)
        self.methods = method_names(groups, self.method_axes)
        self.conditions = [
            Condition(name, runs, _shared(runs))
            for name, runs in zip(condition_names(groups, self.method_axes), groups, strict=True)
        ]

    @cached_property
    def metrics(self) -> list[str]:
        """The first is the one that the task selects by."""
        names = dict.fromkeys(name for run in self.runs for name in run.scores)
        return [name for name in names if name not in COSTS]

    def checked(self, metric: str) -> str:
        if metric not in (valid := [*self.metrics, *COSTS]):
            raise UserError(f"No run has the metric {metric!r}. {choices(metric, valid)}")
        return metric

    def notes(self) -> list[str]:
        """What a reader must know of the runs that are shown, and of those that are not."""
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
    """One group if they share a seed with its masks, else a group for each set of seeds."""
    return [runs] if _shared(runs) else list(grouped(runs, lambda r: frozenset(r.draws)).values())


def _some(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return "; ".join(names[:_MAX_NAMED]) + f"; and {more} more" * (more > 0)


def spread(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the sample deviation along the last axis. One seed has no deviation: NaN."""
    mean = scores.mean(-1)
    return mean, scores.std(-1, ddof=1) if scores.shape[-1] > 1 else np.full_like(mean, np.nan)
