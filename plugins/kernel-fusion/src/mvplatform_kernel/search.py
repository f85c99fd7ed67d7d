"""Choosing a view's kernel and ridge by leave-one-out error."""

from functools import cache, partial
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import Field
from scipy import sparse
from torch import Tensor

from mvplatform import Settings
from mvplatform_kernel.geometry import TINY, Geometry, Scaling, squared_distances
from mvplatform_kernel.kernel import Choice, gaussian
from mvplatform_kernel.rows import filled_share, on_device
from mvplatform_kernel.solvers import Exact
from mvplatform_kernel.targets import Targets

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
        usual = usual_choice(values)
        barred = {
            name: allowed[0]
            for name, allowed in self.candidates().items()
            if getattr(usual, name) not in allowed
        }
        return usual._replace(**barred)

    def best(
        self, values: Any, wanted: Targets, rng: np.random.Generator, doubt: float = 1
    ) -> tuple[Choice, float]:
        """The choice that best predicts the targets, and the variance that it explains.

        Each setting in turn takes its best candidate, while the others stay. The ridge and the
        bandwidth move from one candidate to the next for as long as the error falls by more than
        `doubt` standard errors, so that luck seldom decides.
        """
        rows = rng.permutation(len(wanted.values))[: self.rows]
        values, (targets, _, _, weights, groups) = values[rows], wanted.take(rows)
        choice, candidates = self.start(values), self.candidates()
        if choice.scaling != "tfidf" and "cosine" in self.scaling:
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
        def errors(choice: Choice) -> Tensor:
            between = distances(choice.power, choice.scaling)
            gram = gaussian(between, choice.bandwidth * between.mean())
            held_out = Exact(gram - gram.mean(0), choice.ridge, groups, weights).held_out(targets)
            return (held_out - targets).square().sum(1) * weights

        def doubted(now: Choice, other: Choice) -> float:
            change = errors(other) - errors(now)
            return float(change.sum() + doubt * (change - change.mean()).norm())

        for name, allowed in SWEEPS * list(candidates.items()):
            previous = None
            while choice != previous:
                near = _beside(getattr(choice, name), allowed) if name in ORDERED else allowed
                tried = [choice, *(choice._replace(**{name: one}) for one in near)]  # type: ignore[arg-type]
                previous, choice = choice, min(tried, key=partial(doubted, choice))
        total = float(targets.square().sum(1) @ weights)
        return choice, (total - float(errors(choice).sum())) / max(total, TINY)


def usual_choice(values: Any) -> Choice:
    """TF-IDF for counts, the cosine for rows of length 1, and standardised columns otherwise."""
    if _is_counts(values):
        return Choice(0.5, "tfidf", 1.0)
    cells = values.cpu().numpy() if isinstance(values, Tensor) else values
    with np.errstate(over="ignore"):
        is_unit = np.allclose((cells * cells).sum(1), 1, atol=0.01)
    return Choice(1.0, "cosine" if is_unit else "standard", 1.0)


def _is_counts(values: Any) -> bool:
    """A table of measurements beside one-hot columns is mostly zeros too, but some are full."""
    if (sparse.issparse(values) and values.shape[1] > 500) or not _mostly_zero(values):
        return _mostly_zero(values)
    filled = (values != 0).sum(0)
    return bool(values.shape[1] > 500 or filled.max() < 0.95 * values.shape[0])


def _mostly_zero(values: Any) -> bool:
    return filled_share(values) < 0.5


def _beside(value: float, allowed: list[float]) -> list[float]:
    """The next smaller and the next larger candidate."""
    ordered = sorted(set(allowed))
    at = ordered.index(value)
    return ordered[max(0, at - 1) : at + 2]
