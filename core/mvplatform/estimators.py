"""scikit-learn estimators for the three tasks. They apply no corruptors and write no files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from mvplatform.components.base import TaskName, resolve
from mvplatform.components.metric import Metric
from mvplatform.data.arrays import from_arrays
from mvplatform.data.dataset import Dataset
from mvplatform.data.splits import split_rows
from mvplatform.data.streams import stream
from mvplatform.evaluation.plan import Plan
from mvplatform.execution.api import plan_for
from mvplatform.records.trained import TrainedModel
from mvplatform.training.devices import pick_device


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


class _Estimator(BaseEstimator):
    task: ClassVar[TaskName]
    recipe: Any
    settings: Mapping[str, Any] | None
    random_state: int | None
    device: str

    def set_params(self, **params: Any) -> Self:
        """Also takes recipe settings, with `__` for the dots: `model__train__lr=0.01`."""
        own = {key: params.pop(key) for key in list(params) if key in self.get_params(deep=False)}
        super().set_params(**own)
        if params:
            changes = {key.replace("__", "."): value for key, value in params.items()}
            self.settings = {**(self.settings or {}), **changes}
        return self

    def _plan(self, data: Dataset, **fixed: Any) -> Plan:
        given = {**(self.settings or {}), "task": self.task, "folds": None, **fixed}
        # Search grids are often NumPy ranges, and settings take plain numbers.
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        return plan_for(self.recipe, data=data, corruptors=False, set=plain)

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**32))
        return int(self.random_state)

    def _scores(self, views: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(_plain(views))


class _Supervised(_Estimator):
    def __init__(
        self,
        recipe: Any,
        settings: Mapping[str, Any] | None,
        refit: bool,
        random_state: int | None,
        device: str,
    ) -> None:
        self.recipe, self.settings, self.refit = recipe, settings, refit
        self.random_state, self.device = random_state, device

    def _fit(self, data: Dataset) -> None:
        plan, seed, device = self._plan(data), self._seed(), pick_device(self.device)
        share = getattr(plan.recipe.split.settings, "validation", 0)
        rows, held_out, _ = split_rows(plan.data, 1 - share, 1, stream(seed, "split"))
        validation = plan.data.take(held_out) or None
        pipeline = plan.fit(plan.data.take(rows), seed, device, validation=validation)
        if self.refit and validation:
            pipeline = plan.fit(plan.data, seed, device, chosen=pipeline.model.chosen)
        self.model_ = TrainedModel.of(plan, pipeline, corrupted=[])

    def predict_proba(self, X: Any) -> np.ndarray:
        """(samples, labels or classes), in the order of `classes_`."""
        return self._scores(X)


class MultiViewMultilabel(_Supervised):
    """Several labels a sample.

    `X` is a list or dict of arrays or data frames, with a NaN row where a sample lacks a view.

    Args:
        recipe: A shipped name, a file or a mapping.
        settings: Dotted keys and their values, as for `--set`.
        refit: After choosing on validation rows, fit again on all rows.
        random_state: The seed.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
    """

    # It is no `ClassifierMixin`, since scikit-learn refuses to split a classifier's NaN labels.
    task = "multilabel"

    def __init__(
        self,
        recipe: Any = "auto_multilabel",
        settings: Mapping[str, Any] | None = None,
        refit: bool = True,
        random_state: int | None = 0,
        device: str = "auto",
    ) -> None:
        super().__init__(recipe, settings, refit, random_state, device)

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is (samples, labels), with NaN where a label is unknown."""
        self._fit(from_arrays(_plain(X), y))
        self.classes_ = np.arange(len(self.model_.names))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return (self._scores(X) > 0.5).astype(int)

    def score(self, X: Any, y: Any) -> float:
        """Average precision over each row's known labels."""
        scores, truth = self._scores(X), from_arrays(_plain(X), y).labels
        assert truth
        if sorted(truth.names) == sorted(self.model_.names):
            scores = scores[:, [self.model_.names.index(name) for name in truth.names]]
        task = self.model_.pipeline.model.shape.rules
        first = task.metrics[0]
        return task.measure({first: resolve(Metric, first).build()}, scores, truth)[first]


class MultiViewClassifier(ClassifierMixin, _Supervised):
    """One class a sample. It takes the data and the parameters of `MultiViewMultilabel`."""

    task = "classification"

    def __init__(
        self,
        recipe: Any = "auto_classification",
        settings: Mapping[str, Any] | None = None,
        refit: bool = True,
        random_state: int | None = 0,
        device: str = "auto",
    ) -> None:
        super().__init__(recipe, settings, refit, random_state, device)

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is (samples,), with NaN or None for an unlabelled sample."""
        data = from_arrays(_plain(X), y)
        self._fit(data)
        assert data.labels
        self.classes_ = np.array(np.asarray(y).ravel()[data.labels.values.argmax(0)].tolist())
        return self

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled samples."""
        truth = from_arrays(_plain(X), y).labels
        assert truth
        rows = truth.labelled
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        right = self.predict(X)[rows] == np.asarray(y).ravel()[rows]
        return float(np.average(right, weights=weights))


class MultiViewClusterer(ClusterMixin, _Estimator):
    """`n_clusters` groups. Its other parameters are those of `MultiViewMultilabel`."""

    task = "clustering"

    def __init__(
        self,
        n_clusters: int = 8,
        recipe: Any = "auto_clustering",
        settings: Mapping[str, Any] | None = None,
        random_state: int | None = 0,
        device: str = "auto",
    ) -> None:
        self.n_clusters, self.recipe, self.settings = n_clusters, recipe, settings
        self.random_state, self.device = random_state, device

    def fit(self, X: Any, y: Any = None) -> Self:
        plan = self._plan(from_arrays(_plain(X)), clusters=self.n_clusters)
        pipeline = plan.fit(plan.data, self._seed(), pick_device(self.device))
        fitted = pipeline.fitted_scores
        self.labels_ = (pipeline.predict(plan.data) if fitted is None else fitted).argmax(1)
        self.model_ = TrainedModel.of(plan, pipeline, corrupted=[])
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X).argmax(1)


def _plain(views: Any) -> Any:
    return views.views if isinstance(views, Views) else views
