"""Corruptors that read the features: views that go missing by their values, and noisy views."""

import math
import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
from pydantic import Field, FiniteFloat

from mvplatform import Corruptor, Dataset, UserError, View
from mvplatform.builtin.corruptors import Corrupted, MissingViews
from mvplatform.data import check_bytes, view_numbers


class MissingByValue(Corruptor):
    """Hides views with a chance that depends on values. Every sample keeps at least one.

    A row's level in a view is the mean of its standardised features, and z is the normal quantile
    of that level's rank. Each view loses the share `rate` of its rows, drawn without replacement
    with weights that are exponential in `strength` times z. The level is either the hidden view's
    own (missing not at random), or that of the view `by`, which stays whole (missing at random).
    """

    name = "missing_by_value"

    class Settings(Corruptor.Settings):
        rate: float = Field(0.3, ge=0, le=1, description="The share of its rows that a view loses.")
        strength: FiniteFloat = Field(
            2.0,
            description="How strongly values decide. Above 0, rows with high values tend to go "
            "missing, and below 0 those with low values. At 0 the choice is random.",
        )
        by: str | int | None = Field(
            None,
            description="The view whose values decide which rows go missing. By default each "
            "view's own values decide.",
        )
        views: list[str | int] | None = Field(
            None,
            min_length=1,
            description="The views that lose rows, by name or number. By default all do, except "
            "the view `by`.",
        )

    def apply(self, data: Dataset, rng: np.random.Generator) -> Corrupted:
        settings = self.settings
        hidden = view_numbers(data, settings.views)
        deciding = None if settings.by is None else view_numbers(data, [settings.by])[0]
        if deciding in hidden and (settings.views or len(hidden) == 1):
            raise UserError(
                f"missing_by_value keeps the view {settings.by!r} whole, as its values decide. "
                "Hide another view, or leave `by` out."
            )
        urges, counts = rng.gumbel(size=data.present.shape), np.zeros(len(data.views), int)
        for number in (number for number in hidden if number != deciding):
            source = data.views[number if deciding is None else deciding]
            urges[source.rows, number] += settings.strength * _levels(source)
            counts[number] = _share(settings.rate, data.views[number])
        present = _hide(data.present, urges, counts)
        for view, lost, count in zip(
            data.views, (data.present & ~present).sum(0), counts, strict=True
        ):
            if lost < count:
                raise UserError(
                    f"missing_by_value cannot remove {settings.rate:g} of the view {view.name!r}: "
                    f"after {lost} of its {len(view.rows)} rows, the rest have no other view. "
                    "Lower the rate."
                )
        return MissingViews.masked(data, present)


class ViewNoise(Corruptor):
    """Adds Gaussian noise to the features of views, in training and held-out rows alike.

    In each view, the share `rate` of the rows gets noise whose standard deviation is `scale` times
    that of each column. Blank cells and text columns stay as they are, and a sparse view becomes
    dense.
    """

    name = "view_noise"

    class Settings(Corruptor.Settings):
        rate: float = Field(
            0.5, ge=0, le=1, description="The share of each view's rows that get noise."
        )
        scale: FiniteFloat = Field(
            1.0,
            ge=0,
            description="The standard deviation of the noise, as a multiple of that of its column.",
        )
        views: list[str | int] | None = Field(
            None,
            min_length=1,
            description="The views that get noise, by name or number; all by default.",
        )

    def apply(self, data: Dataset, rng: np.random.Generator) -> Corrupted:
        views, noisy = list(data.views), np.zeros_like(data.present)
        for number in view_numbers(data, self.settings.views):
            view = views[number]
            deviations = _deviations(view, self.name)
            cells = len(view.rows) * view.features
            check_bytes(f"With view_noise, the view {view.name!r}", 8 * cells)
            values = view.values.toarray() if view.is_sparse else view.values
            values = values.astype(np.result_type(values, np.float32))
            chosen = rng.choice(len(values), _share(self.settings.rate, view), replace=False)
            noise = rng.standard_normal((len(chosen), view.features))
            values[chosen] += self.settings.scale * deviations * noise
            views[number], noisy[view.rows[chosen], number] = replace(view, values=values), True
        return replace(data, views=tuple(views)), {
            "noisy_samples": float(noisy.any(1).mean()),
            "noisy_views": float(noisy.sum() / data.present.sum()),
        }


def _share(rate: float, view: View) -> int:
    return math.floor(rate * len(view.rows) + 1e-9)


def _deviations(view: View, corruptor: str) -> np.ndarray:
    """(features,): of each column, and 0 for one that is constant, blank or text."""
    from sklearn.preprocessing import StandardScaler

    deviations = np.zeros(view.features)
    if view.kind == "numbers" and len(view.rows):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            scaler = StandardScaler(with_mean=False).fit(view.values.astype(np.float64))
        # The scaler leaves a column that varies by rounding alone at the scale 1.
        varies = np.isclose(scaler.scale_**2, scaler.var_, atol=0)
        deviations[varies] = scaler.scale_[varies]
        deviations[list(view.categories)] = 0
    if not deviations.any():
        raise UserError(
            f"{corruptor} needs numbers that vary, and the view {view.name!r} has none. Name the "
            "other views in its setting `views`."
        )
    return deviations


def _levels(view: View) -> np.ndarray:
    """(observed,): the normal quantile of the rank of each row's mean standardised feature."""
    from scipy.stats import norm, rankdata
    from sklearn.impute import SimpleImputer

    deviations = _deviations(view, MissingByValue.name)
    values, weights = view.values[:, deviations > 0], 1 / deviations[deviations > 0]
    # A blank cell counts as its column's mean.
    values = SimpleImputer(copy=False).fit_transform(values.astype(np.float64))
    return np.asarray(norm.ppf((rankdata(values @ weights) - 0.5) / len(view.rows)))


def _hide(present: np.ndarray, urges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Hide up to this many rows of each view, the most urgent first, but never a last view."""
    rows, views = np.nonzero(present & (counts > 0))
    order = np.argsort(-urges[rows, views])
    kept, held, owed = present.copy(), present.sum(1).tolist(), counts.tolist()
    for row, view in zip(rows[order].tolist(), views[order].tolist(), strict=True):
        if owed[view] and held[row] > 1:
            kept[row, view] = False
            owed[view] -= 1
            held[row] -= 1
    for view, count in enumerate(owed):
        while count and (lost := _trade(present, kept, urges, view, count)):
            count -= lost
    return kept


def _trade(present: np.ndarray, kept: np.ndarray, urges: np.ndarray, view: int, most: int) -> int:
    """Hide up to `most` more rows of a view, though it is their last, and return their number.

    Those rows get another view back, which in turn loses as many other rows. The chain ends at a
    view whose rows have one to spare. If no chain does, the view can lose no more.
    """
    spare, lost = kept.sum(1) > 1, present & ~kept
    chains, reached = [[view]], {view}
    for chain in chains:
        if (ending := np.flatnonzero(kept[:, chain[-1]] & spare)).size:
            break
        others = set(np.flatnonzero(lost[kept[:, chain[-1]]].any(0)).tolist()) - reached
        chains += [[*chain, other] for other in sorted(others)]
        reached |= others
    else:
        return 0
    swaps = [(v, w, np.flatnonzero(kept[:, v] & lost[:, w])) for v, w in pairwise(chain)]
    count = min(most, len(ending), *(len(rows) for _, _, rows in swaps))
    for v, w, rows in swaps:
        chosen = rows[np.argsort(urges[rows, w] - urges[rows, v])[:count]]
        kept[chosen, v], kept[chosen, w] = False, True
    kept[ending[np.argsort(-urges[ending, chain[-1]])[:count]], chain[-1]] = False
    return count
