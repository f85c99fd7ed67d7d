"""A resumable search. It never asks for a score of the test rows."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch

import mvplatform
from mvplatform import Plan, RunError, UserError, records
from mvplatform.evaluation import run_trial
from mvplatform_toolkit.tune import space

MARKER = "tune.json"
_MAX_REDRAWS = 200


@dataclass
class Attempt:
    """One trial: its settings, and its mean validation score or why it has none."""

    settings: dict[str, Any]
    score: float | None = None
    error: str = ""


@dataclass
class Saved:
    """What `tune.json` holds."""

    identity: dict[str, Any]
    trials: list[Attempt]


@dataclass
class Search:
    """Trial 0 is the recipe as given, so the best is never worse than it on validation rows."""

    options: dict[str, Any]
    """The arguments of `plan_for`."""
    plan: Plan
    space: space.Space
    metric: str
    seeds: list[int]
    attempts: list[Attempt] = field(default_factory=list)

    @classmethod
    def of(cls, options: dict[str, Any], ranges: Sequence[str], metric: str | None) -> Search:
        """Check all that can be checked before a fit."""
        plan = mvplatform.plan_for(**options)
        if not plan.task.supervised:
            raise UserError(
                "Clustering cannot be tuned: it has no validation rows, and settings chosen by the "
                "classes would make its scores supervised. To report every setting, use a grid."
            )
        # One seed's validation rows are another's test rows, so more seeds are used only if asked.
        seeds = options["seeds"] or plan.recipe.seeds[:1]
        if not all(plan.rows(seed).validation for seed in seeds):
            raise UserError("There are no validation rows to tune on. Raise split.validation.")
        if (metric := metric or plan.task.metrics[0]) not in plan.metrics:
            raise UserError(
                f"There is no metric {metric!r}. {mvplatform.choices(metric, plan.metrics)}"
            )
        settings = records.flatten(plan.recipe.dump())
        ranged = space.parse(ranges, settings) if ranges else space.usual(settings)
        search = cls(options, plan, ranged, metric, seeds)
        search._check_space()
        return search

    def _check_space(self) -> None:
        """Each choice, and both ends of each range, must be valid."""
        first = {key: space.extremes(values)[0] for key, values in self.space.items()}
        for key, values in self.space.items():
            # A setting may belong to a component that the search itself chooses.
            owners = {other: value for other, value in first.items() if key.startswith(other + ".")}
            for value in space.extremes(values):
                self.plan_of(owners | {key: value})

    def options_for(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A whole component is set first, so that the settings of it are not dropped again."""
        keys = sorted(settings, key=lambda key: key.count("."))
        return self.options | {"set": [*self.options["set"], *(f"{k}={settings[k]}" for k in keys)]}

    def plan_of(self, settings: Mapping[str, Any]) -> Plan:
        return mvplatform.plan_for(**self.options_for(settings), like=self.plan)

    @property
    def identity(self) -> dict[str, Any]:
        ranges = {f"--search {key}": space.spelt(values) for key, values in self.space.items()}
        asked = {"--metric": self.metric, "--seeds": self.seeds}
        return records.identity_of(self.plan) | ranges | asked

    @property
    def default_folder(self) -> Path:
        digest = zlib.crc32(json.dumps(self.identity, sort_keys=True).encode())
        return Path("runs", f"{Path(self.options['recipe']).stem}-tune-{digest:08x}")

    def resume(self, folder: Path) -> None:
        if not (path := folder / MARKER).exists():
            return
        with records.reading(path):
            saved = json.loads(path.read_bytes())
            attempts = [Attempt(**attempt) for attempt in saved["trials"]]
            changes = records.differences(saved["identity"], self.identity)
        if changes:
            raise UserError(
                f"{folder} holds another search: {'; '.join(changes[:8])}. "
                "Give another --out, or remove that folder."
            )
        self.attempts = attempts

    def extend(self, folder: Path, count: int, device: torch.device) -> Iterator[Attempt]:
        """Try settings until there are `count` trials or no new ones, and save after each."""
        while len(self.attempts) < count and (settings := self._propose()) is not None:
            self.attempts.append(self._try(settings, device))
            records.write_json(folder / MARKER, asdict(Saved(self.identity, self.attempts)))
            yield self.attempts[-1]

    def _propose(self) -> dict[str, Any] | None:
        """The next settings depend only on the saved trials, so resuming does not change them."""
        if not self.attempts:
            return {}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=len(self.attempts))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(
            optuna.trial.create_trial(
                params=a.settings, distributions=self.space, value=self._gain(a)
            )
            for a in self.attempts[1:]
        )
        tried = [attempt.settings for attempt in self.attempts]
        for _ in range(_MAX_REDRAWS):
            if (settings := study.ask(self.space).params) not in tried:
                return settings
            # A space of few choices makes TPE repeat its favourite.
            study.sampler = optuna.samplers.RandomSampler(len(self.attempts) + len(study.trials))
        return None

    def _try(self, settings: dict[str, Any], device: torch.device) -> Attempt:
        try:
            plan = self.plan_of(settings)
            trials = (run_trial(plan, seed, device, test=False) for seed in self.seeds)
            score = float(np.mean([t.record["metrics"].get(self.metric, np.nan) for t in trials]))
        except (UserError, RunError) as error:
            return Attempt(settings, error=" ".join(str(error).split()))
        if not math.isfinite(score):
            return Attempt(settings, error=f"The validation rows have no {self.metric}.")
        return Attempt(settings, score)

    def _gain(self, attempt: Attempt) -> float:
        if attempt.score is None:
            return -math.inf
        return attempt.score if self.plan.metrics[self.metric].higher_is_better else -attempt.score

    @property
    def best(self) -> int:
        """The number of the best trial; the earliest among equals."""
        number = int(np.argmax([self._gain(attempt) for attempt in self.attempts]))
        if self.attempts[number].score is None:
            raise RunError(f"Every trial failed. The first: {self.attempts[0].error}")
        return number

    def table(self) -> bytes:
        rows = (
            [number, a.score, *(a.settings.get(key, "") for key in self.space), a.error]
            for number, a in enumerate(self.attempts)
        )
        header = ["trial", f"validation_{self.metric}", *self.space, "error"]
        return records.rows_csv(header, rows)
