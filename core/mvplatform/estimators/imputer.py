"""The estimator that fills in what is missing."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from mvplatform.data.arrays import from_arrays
from mvplatform.data.building import is_sparse
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.schema import Schema, match
from mvplatform.errors import UserError, choices
from mvplatform.estimators.inputs import Columns, Seed, TakesViews, Views, is_one_table, seed_of
from mvplatform.imputation.imputer import Imputer
from mvplatform.imputation.recovery import Recovery, hide_views


class MultiViewImputer(OneToOneFeatureMixin, TakesViews):
    """Fills in missing views and blank cells. Observed values are never changed.

    `X` is a list or dict of arrays or data frames, or one array or data frame whose columns
    `views` divides. `transform` returns the same form, with dense arrays for sparse ones.

    Args:
        views: For one table, a list or dict with the columns of each view, as in the other
            estimators. Columns that it does not name are passed on as they are.
        random_state: The seed, a `RandomState`, or None for NumPy's global one.
    """

    def __init__(self, views: Columns = None, random_state: Seed = 0) -> None:
        self.views, self.random_state = views, random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn to predict each view from the others.

        `y` is ignored. Samples with the same value in `groups` are held out together.
        """
        data = from_arrays(self._as_views(X, fitting=True), groups=groups)
        self.schema_, self.model_ = Schema.of(data), Imputer(data, seed_of(self.random_state))
        return self

    def transform(self, X: Any) -> Any:
        """Return `X` with its gaps filled. A view that is None or absent is filled in whole."""
        given, data = self._read(X)
        index = next((x.index for x in given.values() if hasattr(x, "iloc")), None)
        views = {
            x.name: _completed(given.get(x.name), x, index) for x in self.model_.fill(data).views
        }
        if not is_one_table(X):
            plain = X.views if isinstance(X, Views) else X
            found = views if isinstance(plain, Mapping) else [*views.values()]
            return Views(found) if isinstance(X, Views) else found
        if hasattr(X, "iloc"):
            table = X.copy()
            for name, columns in self.view_columns_.items():
                table = _replaced(table, columns, views[name])
            return table
        table = _floats(X)
        for name, columns in self.view_columns_.items():
            table[:, columns] = views[name]
        return table

    def filled_rows(self, X: Any) -> np.ndarray:
        """Return a (samples, views) mask that is True where `transform` fills in a whole view."""
        return ~self._read(X)[1].present

    def score(self, X: Any, y: Any = None) -> float:
        """Hide each view in turn, and return the mean R² of its filled-in values."""
        data = self._read(X)[1]
        hide_views(self.model_, data, found := [Recovery(view) for view in data.views], len(data))
        shares = [scores["r2"] for x in found if "r2" in (scores := x.scores())]
        return float(np.mean(shares)) if shares else np.nan

    def _read(self, X: Any) -> tuple[dict[str, Any], Dataset]:
        check_is_fitted(self)
        views, names = self._as_views(X), [str(view.name) for view in self.schema_.views]
        if not isinstance(views, Mapping) and len(views) != len(names):
            raise UserError(f"Give all {len(names)} views in order, with None for an absent one.")
        pairs = views.items() if isinstance(views, Mapping) else zip(names, views, strict=True)
        given = {str(name): values for name, values in pairs}
        for name in given.keys() - names:
            raise UserError(f"The imputer has no view {name!r}. {choices(name, names)}")
        return given, match(from_arrays(given), self.schema_)


def _floats(values: Any) -> np.ndarray:
    return np.array(values.toarray() if is_sparse(values) else values, float)


def _completed(given: Any, view: View, index: Any) -> Any:
    """What was given, with the filled view's values where it has none."""
    if not len(view.rows):
        return given
    if not hasattr(given, "iloc") and not (given is None and (view.columns or view.categories)):
        return view.values
    frame = pd.DataFrame(view.values, index, view.columns)
    for at in view.categories:
        frame.isetitem(at, view.cells(at))
    if given is None:
        return frame
    table = given.to_frame() if given.ndim == 1 else given
    frame = frame.reindex(columns=table.columns.map(str)) if view.columns else frame
    frame = frame.set_axis(table.index).set_axis(table.columns, axis=1)
    table = _filled_from(table, frame)
    return table.iloc[:, 0] if given.ndim == 1 else table


def _filled_from(table: pd.DataFrame, filled: pd.DataFrame) -> pd.DataFrame:
    """Columns of floats are filled all at once, since pandas would take them one by one."""
    blank = table.isna().to_numpy() & filled.notna().to_numpy()
    floats = _holds_floats(table) & _holds_floats(filled)
    if len(at := np.flatnonzero(blank.any(0) & floats)):
        values = np.where(blank[:, at], filled.iloc[:, at], table.iloc[:, at])
        table = _replaced(table, at, pd.DataFrame(values))
    if len(at := np.flatnonzero(blank.any(0) & ~floats)):
        # A column of whole numbers or of categories may not be able to hold what is filled in.
        others = table.iloc[:, at].astype(filled.dtypes.iloc[at].to_dict())
        table = _replaced(table, at, others.mask(blank[:, at], filled.iloc[:, at]))
    return table


def _holds_floats(table: pd.DataFrame) -> np.ndarray:
    return np.array([isinstance(kind, np.dtype) and kind.kind == "f" for kind in table.dtypes])


def _replaced(table: pd.DataFrame, positions: np.ndarray, columns: pd.DataFrame) -> pd.DataFrame:
    """As `isetitem`, which is slow for many columns and leaves the frame in as many pieces."""
    kept = np.setdiff1d(np.arange(table.shape[1]), positions)
    joined = pd.concat([table.iloc[:, kept], columns.set_axis(table.index)], axis=1)
    return joined.iloc[:, np.r_[kept, positions].argsort()].set_axis(table.columns, axis=1)
