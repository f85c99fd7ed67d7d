"""What the estimators share: their inputs, their recipe and their seed."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mvplatform.components.base import TaskName
from mvplatform.data.dataset import Dataset
from mvplatform.data.messages import log, some
from mvplatform.errors import UserError
from mvplatform.estimators.inputs import Columns, Views, column_positions, cut_columns, is_one_table
from mvplatform.evaluation.plan import Plan
from mvplatform.execution.api import plan_for
from mvplatform.records.trained import TrainedModel

Seed = int | np.random.RandomState | np.random.Generator | None
_OF_A_TABLE = ("view_columns_", "n_features_in_", "feature_names_in_")


class Estimator(BaseEstimator):
    task: ClassVar[TaskName]
    recipe: Any
    settings: Mapping[str, Any] | None
    random_state: Seed
    device: str
    views: Columns
    model_: TrainedModel

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def set_params(self, **params: Any) -> Self:
        """Also takes recipe settings, with `__` for the dots: `model__train__lr=0.01`."""
        own = {key: params.pop(key) for key in list(params) if key in self.get_params(deep=False)}
        super().set_params(**own)
        if params:
            changes = {key.replace("__", "."): value for key, value in params.items()}
            self.settings = {**(self.settings or {}), **changes}
        return self

    def _as_views(self, X: Any, fitting: bool = False) -> Any:
        """A list or dict of views, from either form of `X`."""
        if fitting:
            for name in (*_OF_A_TABLE, "model_"):
                vars(self).pop(name, None)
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

    def _plan(self, data: Dataset, **fixed: Any) -> Plan:
        given = {**(self.settings or {}), "task": self.task, "folds": None, **fixed}
        # Search grids are often NumPy ranges, and settings take plain numbers.
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        plan = plan_for(self.recipe, data=data, corruptors=False, set=plain)
        # A fold of a cross-validation may well lack a rare view.
        if absent := [view.name for view in plan.data.views if not len(view.rows)]:
            log.warning(f"Views that no training row has are left out: {some(absent)}.")
            plain["select_views"] = [view.name for view in plan.data.views if len(view.rows)]
            plan = plan_for(self.recipe, data=data, corruptors=False, set=plain)
        return plan

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        state = check_random_state(self.random_state)
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(state.randint(2**31, dtype=np.int64))

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._as_views(X))
