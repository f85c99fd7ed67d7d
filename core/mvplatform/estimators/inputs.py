"""The two forms of `X`: a list or dict of views, and one table whose columns `views` divides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import (
    Tags,
    _safe_indexing,  # Public and documented, in spite of its name.
    check_random_state,
)
from sklearn.utils.validation import validate_data

from mvplatform.data.building import Unnamed, is_sparse
from mvplatform.errors import UserError, choices

Columns = Sequence[Any] | Mapping[str, Any] | None
Seed = int | np.random.RandomState | np.random.Generator | None
_OF_A_TABLE = ("view_columns_", "n_features_in_", "feature_names_in_")


class Views:
    """A list or dict of views that scikit-learn can cut by rows, for `GridSearchCV` and the like.

    scikit-learn takes the length of a plain list for the number of samples.
    """

    def __init__(self, views: Sequence[Any] | Mapping[str, Any]) -> None:
        self.views = views

    @property
    def shape(self) -> tuple[int, int]:
        views = self.views.values() if isinstance(self.views, Mapping) else self.views
        return next(np.shape(view)[0] for view in views if view is not None), len(self.views)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Views:
        rows = key[0] if isinstance(key, tuple) else key

        def cut(view: Any) -> Any:
            return None if view is None else _safe_indexing(view, rows)

        if isinstance(self.views, Mapping):
            return Views({name: cut(view) for name, view in self.views.items()})
        return Views([cut(view) for view in self.views])


class TakesViews(TransformerMixin, BaseEstimator):
    """An estimator whose `X` is a list or dict of views, or one table that `views` divides."""

    views: Columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _as_views(self, X: Any, fitting: bool = False) -> Any:
        """A list or dict of views, from either form of `X`."""
        if fitting:
            for name in (*_OF_A_TABLE, "model_"):
                self.__dict__.pop(name, None)
        if not is_one_table(X):
            if fitting and self.views is not None:
                raise UserError(
                    "`views` names the columns of one table, but X holds several views."
                )
            return X.views if isinstance(X, Views) else X
        if not fitting and not hasattr(self, "view_columns_"):
            raise UserError("It was fitted on a list or dict of views, so X must be one too.")
        table = validate_data(
            self,
            X,
            reset=fitting,
            skip_check_array=hasattr(X, "iloc") and X.ndim == 2,  # A frame may hold text.
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
        )
        if fitting:
            self.view_columns_ = column_positions(self.views, table)
        return cut_columns(table, self.view_columns_)


def seed_of(random_state: Seed) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    state = check_random_state(random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(state.randint(2**31, dtype=np.int64))


def is_one_table(X: Any) -> bool:
    """Whether `X` is a single table, as a list of lists of numbers is in all of scikit-learn."""
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], list | tuple) and np.ndim(X[0]) == 1
    # A sparse matrix in the DOK format is a dict.
    return is_sparse(X) or (not isinstance(X, Mapping | Views) and getattr(X, "ndim", 2) != 3)


def column_positions(views: Columns, table: Any) -> dict[str, np.ndarray]:
    """For each view, the positions of its columns in the table. None makes one view of them all."""
    if not isinstance(views, Mapping):
        if isinstance(views, str | slice):
            raise UserError(
                f"`views` is a list or a dict with an entry for each view: [{views!r}]."
            )
        listed = [slice(None)] if views is None else views
        views = {Unnamed.at(position): columns for position, columns in enumerate(listed)}
    names, everything = list(getattr(table, "columns", ())), np.arange(table.shape[1])
    positions = {}
    for view, columns in views.items():
        try:
            positions[view] = _select(columns, names, everything)
        except (IndexError, TypeError) as error:
            raise UserError(f"The columns of view {view!r} do not fit X: {error}.") from None
        if not len(positions[view]):
            raise UserError(f"`views` gives the view {view!r} no column of X.")
    return positions


def _select(columns: Any, names: list[Any], everything: np.ndarray) -> np.ndarray:
    if isinstance(columns, slice):
        return everything[columns]
    items: list[Any] = [columns] if np.isscalar(columns) else list(columns)
    if not any(isinstance(item, str) for item in items):
        return everything[items]
    if not names:
        raise UserError("`views` names columns, and X has no names. Give a data frame, or numbers.")
    position = {name: at for at, name in enumerate(names)}
    found = []
    for item in items:
        matched = [item] if item in position else [x for x in names if fnmatchcase(str(x), item)]
        if not matched:
            raise UserError(f"X has no column {item!r}. {choices(item, map(str, names))}")
        found += [position[name] for name in matched]
    return np.array(list(dict.fromkeys(found)), int)


def cut_columns(table: Any, positions: Mapping[str, np.ndarray]) -> dict[str, Any]:
    cells = getattr(table, "iloc", table)
    return {view: cells[:, columns] for view, columns in positions.items()}
