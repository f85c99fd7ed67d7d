"""What a command asks of the runner, and what it can see of each run."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mvplatform.components.task import Task
from mvplatform.recipe.grid import Cell
from mvplatform.records.folder import RunFolder
from mvplatform.records.summary import Result


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    device: str = "auto"
    jobs: int | None = None
    ray: str | None = None
    refit: bool | None = None
    """By default a single run follows its recipe, and a study does not refit."""
    log_model: bool | None = None
    """By default a single run's models go to an embedded store, and no others."""
    keep_results: bool = False


class Observer:
    """Hears of a run's progress. This one says nothing."""

    def planned(self, runs: list[Run]) -> None: ...

    def stepped(self, run: Run, seed: int, step: int, values: Mapping[str, float]) -> None: ...

    def ended(self, run: Run, seed: int) -> None:
        """A seed finished, failed or was found finished."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


@dataclass(eq=False)
class Run:
    """A cell on its way to a result."""

    cell: Cell
    about: dict[str, Any]
    identity: dict[str, Any]
    rates: dict[str, dict[str, float]]
    """What the corruptors do to its first seed."""
    fixed_keys: tuple[str, ...]
    """The keys for which its fold file stands in."""
    task: Task
    warnings: list[str]
    path: Path = field(init=False)
    folder: RunFolder = field(init=False)
    track: Callable[..., None] = lambda *call: None
    """Posts a call, by the name of its method, to its `Mirror` in MLflow."""
    pending: set[int] = field(default_factory=set)
    error: BaseException | None = None
    result: Result | None = None
