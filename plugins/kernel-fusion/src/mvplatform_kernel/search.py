"""Choosing a view's kernel and ridge by leave-one-out error."""

from functools import cache
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import Field
from scipy import sparse
from torch import Tensor

from mvplatform import Settings
from mvplatform_kernel.geometry import TINY, Geometry, Scaling, squared_distances
from mvplatform_kernel.kernel import Choice, gaussian
from mvplatform_kernel.rows import filled_share, on_device
from mvplatform_kernel.solvers import Exact, Groups, groups_of

SWEEPS = 2
ORDERED = ("ridge", "bandwidth")


class Search(Settings):
    """The candidates for each view. A list of one fixes that choice."""

    ridge: list[Annotated[float, Field(ge=0.01)]] = Field(
        [0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0], min_length=1, description="Ridge penalties."
    )
    scaling: list[Scaling] = Field(
        list(get_args(Scaling)), min_length=1, description="Ways to scale the features."
    )
    power: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        [1.0, 0.5, 0.25], min_length=1, description="Powers of the features, which keep their sign."
    )
    bandwidth: list[Annotated[float, Field(ge=0.05)]] = Field(
        [0.125, 0.25, 0.5, 1.0, 2.0, 4.0],
        min_length=1,
        description="Kernel widths, as shares of the mean squared distance.",
    )
    rows: int = Field(1000, ge=2, description="The most rows on which candidates are compared.")

    def candidates(self) -> dict[str, list[Any]]:
        return self.model_dump(exclude={"rows"})

    def start(self, values: Any) -> Choice:
        """The usual choice for such features, as far as the candidates allow it."""
        usual = Choice(0.5, "tfidf") if _mostly_zero(values) else Choice()
        barred = {
            name: allowed[0]
            for name, allowed in self.candidates().items()
            if getattr(usual, name) not in allowed
        }
        return usual._replace(**barred)

    def best(
        self, values: Any, targets: Tensor, groups: Groups, rng: np.random.Generator
    ) -> tuple[Choice, float]:
        """The choice that best predicts the targets, and the variance that it explains.

        Each setting in turn takes its best candidate, while the others stay. The ridge and the
        bandwidth move from one candidate to the next for as long as the error falls.
        """
        rows = rng.permutation(len(targets))[: self.rows]
        values, targets, groups = values[rows], targets[rows], groups_of(groups, rows)
        choice, candidates = self.start(values), self.candidates()
        if not _mostly_zero(values) and "cosine" in self.scaling:
            candidates["scaling"] = [one for one in self.scaling if one != "tfidf"]
        if sparse.issparse(values) and values.nnz:
            values = values[:, np.unique(values.indices)]
        x = on_device(values, targets.device)
        targets = targets - targets.mean(0)

        @cache
        def distances(power: float, scaling: Scaling) -> Tensor:
            points = Geometry().fit(x, power, scaling)
            return squared_distances(points, points).fill_diagonal_(0)

        @cache
        def error(choice: Choice) -> float:
            between = distances(choice.power, choice.scaling)
            gram = gaussian(between, choice.bandwidth * between.mean())
            held_out = Exact(gram - gram.mean(0), choice.ridge, groups).held_out(targets)
            return float((held_out - targets).square().sum())

        for name, allowed in SWEEPS * list(candidates.items()):
            previous = None
            while choice != previous:
                near = _beside(getattr(choice, name), allowed) if name in ORDERED else allowed
                tried = [choice, *(choice._replace(**{name: one}) for one in near)]
                previous, choice = choice, min(tried, key=error)
        total = float(targets.square().sum())
        return choice, (total - error(choice)) / max(total, TINY)


def _mostly_zero(values: Any) -> bool:
    return filled_share(values) < 0.5


def _beside(value: float, allowed: list[float]) -> list[float]:
    """The next smaller and the next larger candidate."""
    ordered = sorted(set(allowed))
    at = ordered.index(value)
    return ordered[max(0, at - 1) : at + 2]
