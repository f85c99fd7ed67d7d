"""How well values are recovered: hide them in rows that the fit did not see, and fill them."""

from dataclasses import dataclass, field, replace

import numpy as np

from mvplatform.data.copies import with_copies_grouped
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.streams import stream
from mvplatform.imputation.coding import dense
from mvplatform.imputation.imputer import Imputer

FOLDS = 5
ENOUGH_ROWS = 400
_HIDDEN = 0.1


@dataclass
class Recovery:
    """The hidden values of one view, beside what was filled in."""

    view: View
    pairs: list[np.ndarray] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(pair.shape[1] for pair in self.pairs)

    def scores(self) -> dict[str, float]:
        """`r2` weighs the columns by their variance, and `r2_by_column` weighs them alike.

        `accuracy` is that of the text columns. Each is there only if it is defined.
        """
        if not self.rows:
            return {}
        truth, filled = np.ma.masked_invalid(np.concatenate(self.pairs, 1))
        is_text = np.isin(np.arange(self.view.features), [*self.view.categories])
        left = np.square(filled - truth).sum(0).filled(np.nan)
        # Around the whole column's mean, since a few hidden cells may happen to be nearly equal.
        column = np.ma.masked_invalid(dense(self.view))
        total = np.square(truth - column.mean(0)).sum(0).filled(0)
        varies = (np.ma.ptp(column, 0).filled(0) > 0) & (total > 0)
        found = {}
        if (used := ~is_text & ~np.isnan(left) & varies).any():
            found["r2"] = float(1 - left[used].sum() / total[used].sum())
            found["r2_by_column"] = float(1 - (left[used] / total[used]).mean())
        if len(right := (filled == truth)[:, is_text].compressed()):
            found["accuracy"] = float(right.mean())
        return found


def hide_views(imputer: Imputer, test: Dataset, found: list[Recovery], limit: int) -> None:
    """Hide each view in turn, in up to `limit` rows that have it and another."""
    for at in imputer.codings:
        rows = np.flatnonzero(test.present[:, at] & (test.present.sum(1) > 1))[:limit]
        if len(part := test.take(rows)):
            others = part.keep_views(part.present & (np.arange(len(part.views)) != at))
            filled = imputer.fill(others).views[at]
            found[at].pairs.append(np.stack([dense(part.views[at]), filled.values]))


def _hide_cells(
    imputer: Imputer,
    test: Dataset,
    found: list[Recovery],
    views: list[int],
    rng: np.random.Generator,
) -> None:
    test = test.take(np.arange(len(test))[:ENOUGH_ROWS])
    truth = {at: dense(test.views[at]) for at in views if at in imputer.codings}
    hidden = {at: rng.random(values.shape) < _HIDDEN for at, values in truth.items()}
    spoilt = (
        replace(view, values=np.where(hidden[at], np.nan, truth[at])) if at in truth else view
        for at, view in enumerate(test.views)
    )
    filled = imputer.fill(replace(test, views=tuple(spoilt))).views if truth else ()
    for at, values in truth.items():
        guesses = filled[at].values[test.views[at].rows]
        found[at].pairs.append(np.stack([np.where(hidden[at], values, np.nan), guesses]))


def cross_validated(
    data: Dataset, with_blanks: list[int], seed: int = 0
) -> tuple[list[Recovery], list[Recovery]]:
    """For each view, the recovery of whole rows, and of single cells if it is `with_blanks`.

    Groups and copies are held out together. It stops early once each view has enough rows.
    """
    data, rng = with_copies_grouped(data.without_labels()), stream(seed, "recovery")
    views, cells = ([Recovery(view) for view in data.views] for _ in range(2))
    number = np.unique(data.ids if data.groups is None else data.groups, return_inverse=True)[1]
    fold = rng.permutation(number.max() + 1)[number] % FOLDS
    for held in (fold == at for at in range(FOLDS if number.max() >= FOLDS else 0)):
        imputer = Imputer(data.take(np.flatnonzero(~held)), seed)
        test = data.take(rng.permutation(np.flatnonzero(held)))
        hide_views(imputer, test, views, ENOUGH_ROWS)
        _hide_cells(imputer, test, cells, with_blanks, rng)
        if all(max(views[at].rows, cells[at].rows) >= ENOUGH_ROWS for at in imputer.codings):
            break
    return views, cells
