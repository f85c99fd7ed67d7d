"""A finished run, as a comparison sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mvplatform.records import COSTS, RunRecord, StoredRun

Draw = tuple[int, str]
"""A seed, and the fingerprint of the split, masks and noise that it met."""
_AS_RECORDED = (
    *("name", "model", "protocol", "identity", "cell", "settings", "latex"),
    *("transductive", "collapsed", "device"),
)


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
    latex: dict[str, str]
    draws: list[Draw]
    scores: dict[str, dict[Draw, float]]
    """The values of each metric, and of the times and the number of parameters."""
    floor: dict[str, dict[Draw, float]]
    """The scores of the baseline that ignores the features."""
    lower_is_better: set[str]
    transductive: bool
    collapsed: bool
    device: str
    stored: StoredRun

    @classmethod
    def of(cls, stored: StoredRun, record: RunRecord, validation: bool) -> Run:
        draws = list(zip(record.seeds, record.masks, strict=True))

        def by_draw(scores: dict[str, list[float]]) -> dict[str, dict[Draw, float]]:
            return {name: dict(zip(draws, x, strict=False)) for name, x in scores.items()}

        return cls(
            **{key: getattr(record, key) for key in _AS_RECORDED},
            data=record.data.name,
            views=record.data.views,
            fingerprint=record.data.fingerprint,
            draws=draws,
            scores=by_draw(record.scores(validation)),
            floor={} if validation else by_draw({k: x.values for k, x in record.prior.items()}),
            lower_is_better={*record.lower_is_better, *COSTS},
            stored=stored,
        )

    @property
    def origin(self) -> str:
        """Its folder or, in MLflow, its identity."""
        return str(self.stored.folder or self.identity)

    def at(self, axis: str) -> Any:
        """Its value on an axis of a grid, or of that setting."""
        return self.cell.get(axis, self.settings.get(axis))
