"""A run's `result.json` as a typed record. Reading one imports neither torch nor MLflow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any
from zipfile import BadZipFile

import pydantic

from mvplatform.errors import UserError

FORMAT = 1
COSTS = ("seconds", "cpu_seconds", "parameters")
"""What can be compared beside the metrics. Lower is better."""


class _Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="allow", defer_build=True)


class Spread(_Record):
    """The mean, the deviation and the values of one figure over the seeds."""

    mean: float
    std: float
    """The sample deviation, which is 0 for one seed."""
    values: list[float]

    @classmethod
    def of(cls, values: Sequence[float]) -> Spread:
        mean = fmean(values)
        variance = sum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)
        return cls(mean=mean, std=variance**0.5, values=list(values))


class DataRecord(_Record):
    """The name, the shape and the fingerprint of a run's data."""

    name: str
    source: str
    fingerprint: str
    folds: str | None
    """The fingerprint of its fold file."""
    samples: int
    views: list[str]


class RunRecord(_Record):
    """The summary of a finished run. Its lists have an entry for each seed."""

    format: int
    metrics: dict[str, Spread]
    """Each metric's scores on the test rows."""
    validation: dict[str, Spread]
    prior: dict[str, Spread] = {}
    """What the task's baseline scores on the test rows."""
    intervals: dict[str, tuple[float, float]] = {}
    """For a single run of one seed, the 95% bootstrap interval of each metric."""
    lower_is_better: list[str]
    seeds: list[int]
    masks: list[str]
    """A fingerprint of each seed's split, masks and noise."""
    rows: list[dict[str, int]]
    """The numbers of `train`, `validation` and `test` rows."""
    folds: int = 1
    """The number of fits behind each seed's scores."""
    name: str
    cell: dict[str, Any]
    """The run's value on each axis of its study."""
    task: str
    model: str
    data: DataRecord
    settings: dict[str, Any]
    """The resolved recipe, under the keys of `--set`."""
    latex: dict[str, str] = {}
    """The LaTeX that its recipe gives for names in tables."""
    plugins: dict[str, str] = {}
    """For each `kind/name` that it used, the plugin that provided it."""
    identity: str
    protocol: str
    transductive: bool
    collapsed: bool = False
    chosen: list[dict[str, Any]]
    notes: list[list[str]]
    warnings: list[str] = []
    seconds: dict[str, Spread]
    """Wall time of the `fit` and in `total`, and the `cpu` time of all threads together."""
    parameters: int
    device: str
    precision: str = "float32"

    def scores(self, validation: bool = False) -> dict[str, list[float]]:
        """For each metric and cost that all seeds have, its value at each seed."""
        times = {"seconds": self.seconds["total"], "cpu_seconds": self.seconds.get("cpu")}
        spreads = (self.validation if validation else self.metrics) | times
        whole = {k: x.values for k, x in spreads.items() if x and len(x.values) == len(self.seeds)}
        return whole | {"parameters": [self.parameters] * len(self.seeds)}

    @pydantic.field_validator("format")
    @classmethod
    def _is_readable(cls, number: int) -> int:
        if number > FORMAT:
            raise ValueError(f"its format is {number}, and this version reads {FORMAT}")
        return number


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Name the file whose content is not what `mvp run` writes."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        if isinstance(error, pydantic.ValidationError):
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise UserError(f"{path} is damaged, or was not written by `mvp run`: {cause}.") from None
