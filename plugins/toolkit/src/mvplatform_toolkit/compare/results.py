"""Finished runs, read from result folders or from an MLflow experiment."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mvplatform.records import RunRecord, Spread, StoredRun, stored_runs

Draw = tuple[int, str]
"""A seed, and the fingerprint of the split, masks and noise that it met."""


@dataclass(eq=False)
class Run:
    """What a comparison needs of one `result.json`."""

    name: str
    model: str
    data: str
    views: list[str]
    fingerprint: str
    protocol: str
    identity: str
    cell: dict[str, Any]
    """Its value on each axis of its study."""
    settings: dict[str, Any]
    draws: list[Draw]
    scores: dict[str, dict[Draw, float]]
    """Each metric, and `seconds` and `parameters`."""
    floor: dict[str, dict[Draw, float]]
    """What the label frequencies alone score."""
    lower_is_better: set[str]
    transductive: bool
    collapsed: bool
    device: str
    stored: StoredRun

    @classmethod
    def of(cls, stored: StoredRun, record: RunRecord, validation: bool) -> Run:
        draws = list(zip(record.seeds, record.masks, strict=True))

        def by_draw(spreads: dict[str, Spread]) -> dict[str, dict[Draw, float]]:
            whole = {name: x.values for name, x in spreads.items() if len(x.values) == len(draws)}
            return {name: dict(zip(draws, values, strict=True)) for name, values in whole.items()}

        costs = {
            "seconds": record.seconds["total"],
            "parameters": Spread.of([record.parameters] * len(draws)),
        }
        return cls(
            **{
                key: getattr(record, key)
                for key in ("name", "model", "protocol", "identity", "cell")
            },
            **{
                key: getattr(record, key)
                for key in ("settings", "transductive", "collapsed", "device")
            },
            data=record.data.name,
            views=record.data.views,
            fingerprint=record.data.fingerprint,
            draws=draws,
            scores=by_draw((record.validation if validation else record.metrics) | costs),
            floor={} if validation else by_draw(record.prior),
            lower_is_better={*record.lower_is_better, *costs},
            stored=stored,
        )

    @property
    def origin(self) -> str:
        """Its folder or, in MLflow, its identity."""
        return str(self.stored.folder or self.identity)

    def at(self, axis: str) -> Any:
        """Its value on an axis of a grid, or of that setting."""
        return self.cell.get(axis, self.settings.get(axis))


@dataclass
class Results:
    """Gathers runs. With `validation`, their scores are those of the validation rows."""

    validation: bool = False
    runs: list[Run] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folders: Iterable[Path], experiments: Iterable[str], validation: bool) -> Results:
        # Cells of one study may share a folder, but one cell that was named twice counts once.
        found = {
            (run.folder and run.folder.resolve(), repr(run.record and run.record.cell)): run
            for folder in folders
            for run in stored_runs(folder)
        }
        stored = list(found.values())
        for experiment in dict.fromkeys(experiments):
            from mvplatform.tracking import tracked_runs

            stored += tracked_runs(experiment)
        runs = [Run.of(run, run.record, validation) for run in stored if run.record]
        return cls(validation, runs, [run.name for run in stored if not run.record])
