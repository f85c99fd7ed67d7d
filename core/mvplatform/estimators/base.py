"""What the estimators share: their inputs, their recipe and their seed."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from mvplatform.components.base import TaskName
from mvplatform.data.dataset import Dataset
from mvplatform.data.messages import log, some
from mvplatform.estimators.inputs import Seed, TakesViews
from mvplatform.evaluation.plan import Plan
from mvplatform.execution.api import plan_for
from mvplatform.records.trained import TrainedModel
from mvplatform.training.pipeline import Pipeline


class Estimator(ClassNamePrefixFeaturesOutMixin, TakesViews):
    """The base of the scikit-learn estimators, each of which fits a recipe."""

    task: ClassVar[TaskName]
    recipe: Any
    settings: Mapping[str, Any] | None
    random_state: Seed
    device: str
    model_: TrainedModel

    def set_params(self, **params: Any) -> Self:
        """Set parameters or recipe settings, with `__` for each dot: `model__train__lr=0.01`."""
        own = {key: params.pop(key) for key in list(params) if key in self.get_params(deep=False)}
        super().set_params(**own)
        if params:
            changes = {key.replace("__", "."): value for key, value in params.items()}
            self.settings = {**(self.settings or {}), **changes}
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the model's (samples, h) representation, fused from each sample's views."""
        check_is_fitted(self)
        return self.model_.embed(self._as_views(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float32"])
        return tags

    def _hold(self, plan: Plan, pipeline: Pipeline, fitted: Dataset) -> None:
        self.model_ = TrainedModel.of(plan, pipeline, [], fitted)
        one_row = pipeline.embed(fitted.take(np.arange(1)))
        self._n_features_out = 0 if one_row is None else one_row.size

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

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._as_views(X))
