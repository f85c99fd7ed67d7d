"""Choosing a view's kernel and ridge by leave-one-out error."""

from functools import cache
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import Field
from torch import Tensor

from mvplatform import Settings
from mvplatform_kernel.kernel import (
    TINY,
    Choice,
    Geometry,
    Scaling,
    dense,
    gaussian,
    squared_distances,
)
from mvplatform_kernel.solvers import Exact

SWEEPS = 2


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
        mostly_zero = 2 * (values != 0).sum() < np.prod(values.shape)
        usual = Choice(0.5, "cosine") if mostly_zero else Choice()
        barred = {
            name: allowed[0]
            for name, allowed in self.candidates().items()
            if getattr(usual, name) not in allowed
        }
        return usual._replace(**barred)

    def best(self, values: Any, targets: Tensor, rng: np.random.Generator) -> tuple[Choice, float]:
        """The choice that best predicts the targets, and the variance that it explains.

        Each setting in turn takes its best candidate, while the others stay.
        """
        rows = rng.permutation(len(targets))[: self.rows]
        x, targets = dense(values, rows, targets.device), targets[rows]
        targets = targets - targets.mean(0)

        @cache
        def distances(power: float, scaling: Scaling) -> Tensor:
            points = Geometry().fit(x, power, scaling)(x)
            return squared_distances(points, points).fill_diagonal_(0)

        @cache
        def error(choice: Choice) -> float:
            between = distances(choice.power, choice.scaling)
            gram = gaussian(between, choice.bandwidth * between.mean())
            held_out = Exact(gram - gram.mean(0), choice.ridge).held_out(targets)
            return float((held_out - targets).square().sum())

        choice = self.start(x)
        for name, allowed in SWEEPS * list(self.candidates().items()):
            choice = min([choice, *(choice._replace(**{name: one}) for one in allowed)], key=error)
        total = float(targets.square().sum())
        return choice, (total - error(choice)) / max(total, TINY)
