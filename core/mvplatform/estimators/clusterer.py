"""The estimator that sees no labels."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClusterMixin

from mvplatform.data.arrays import from_arrays
from mvplatform.estimators.base import Estimator
from mvplatform.estimators.inputs import Columns, Seed, seed_of
from mvplatform.training.devices import pick_device


class MultiViewClusterer(ClusterMixin, Estimator):
    """Divides samples into `n_clusters` clusters, or into as many as it finds with `auto`.

    Its other parameters are those of `MultiViewMultilabel`.
    """

    task = "clustering"

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 8,
        recipe: Any = "auto_clustering",
        settings: Mapping[str, Any] | None = None,
        random_state: Seed = 0,
        device: str = "auto",
        views: Columns = None,
    ) -> None:
        self.n_clusters, self.recipe, self.settings = n_clusters, recipe, settings
        self.random_state, self.device, self.views = random_state, device, views

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the clusters. `y` and `groups` are ignored, since no row is held out."""
        plan = self._plan(from_arrays(self._as_views(X, fitting=True)), clusters=self.n_clusters)
        pipeline = plan.fit(plan.data, seed_of(self.random_state), pick_device(self.device))
        fitted = pipeline.fitted_scores
        self.labels_ = (pipeline.predict(plan.data) if fitted is None else fitted).argmax(1)
        self._hold(plan, pipeline, plan.data)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X).argmax(1)
