"""How a supervised estimator is fitted: it chooses on validation rows, and then refits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mvplatform.data.arrays import from_arrays
from mvplatform.data.dataset import Dataset, Labels
from mvplatform.data.splits import split_rows
from mvplatform.data.streams import stream
from mvplatform.errors import UserError
from mvplatform.estimators.base import Estimator
from mvplatform.estimators.inputs import Columns, Seed, seed_of
from mvplatform.training.devices import pick_device


class Supervised(Estimator):
    def __init__(
        self,
        recipe: Any,
        settings: Mapping[str, Any] | None,
        refit: bool,
        random_state: Seed,
        device: str,
        views: Columns,
    ) -> None:
        self.recipe, self.settings, self.refit = recipe, settings, refit
        self.random_state, self.device, self.views = random_state, device, views

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _labelled(self, X: Any, y: Any, fitting: bool = False, **beside: Any) -> Dataset:
        if y is None:
            raise UserError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return from_arrays(self._as_views(X, fitting), y, self.task == "regression", **beside)

    def _fit(self, X: Any, y: Any, weights: Any, groups: Any) -> Labels:
        if len(data := self._labelled(X, y, fitting=True, groups=groups, weights=weights)) == 1:
            raise UserError("Nothing can be learned from one sample.")
        plan = self._plan(data)
        seed, device = seed_of(self.random_state), pick_device(self.device)
        share = getattr(plan.splitter.settings, "validation", None) or 0
        counted = plan.data
        if counted.weights is not None:
            counted = counted.take(np.flatnonzero(counted.weights))
        train, validation = _divided(counted, share, stream(seed, "split"))
        pipeline = plan.fit(train, seed, device, validation=validation)
        if self.refit and validation:
            pipeline = plan.fit(train := counted, seed, device, chosen=pipeline.model.chosen)
        self._hold(plan, pipeline, train)
        assert plan.data.labels
        return plan.data.labels

    def _beside_truth(self, X: Any, y: Any) -> tuple[np.ndarray, Labels]:
        """The scores, and `y` as labels."""
        check_is_fitted(self)
        data = self._labelled(X, y)
        assert data.labels
        return self.model_.predict(data), data.labels


def _divided(
    data: Dataset, share: float, rng: np.random.Generator
) -> tuple[Dataset, Dataset | None]:
    """Training and validation rows. Each view keeps a training row, with that row's group."""
    train, validation, _ = split_rows(data, 1 - share, 1, rng)
    groups = np.arange(len(data)) if data.groups is None else data.groups
    for view in data.views:
        if len(view.rows) and not np.isin(view.rows, train).any():
            train = np.union1d(train, np.flatnonzero(groups == groups[view.rows[0]]))
    return data.take(train), data.take(np.setdiff1d(validation, train)) or None
