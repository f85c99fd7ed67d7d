"""The estimators for labels, classes and numbers."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mvplatform.data.label_matching import match_labels
from mvplatform.estimators.fitting import Supervised
from mvplatform.estimators.inputs import Columns, Seed


class MultiViewMultilabel(Supervised):
    """Predicts several labels for each sample, from views that may be missing.

    `X` is a list or dict of arrays or data frames, or one array or data frame whose columns
    `views` divides. Where a sample lacks a view, all of that view's columns are NaN.

    Args:
        recipe: A shipped name, a file or a mapping.
        settings: Dotted keys and their values, as for `--set`.
        refit: After choosing on validation rows, fit again on all rows.
        random_state: The seed, a `RandomState`, or None for NumPy's global one.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        views: For one table, a list or dict with the columns of each view: a slice, or a list of
            positions, names or patterns such as `gene_*`. By default the table is one view.
    """

    # It is no `ClassifierMixin`, since scikit-learn refuses to split a classifier's NaN labels.
    task = "multilabel"

    def __init__(
        self,
        recipe: Any = "auto_multilabel",
        settings: Mapping[str, Any] | None = None,
        refit: bool = True,
        random_state: Seed = 0,
        device: str = "auto",
        views: Columns = None,
    ) -> None:
        super().__init__(recipe, settings, refit, random_state, device, views)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        tags.classifier_tags = ClassifierTags(multi_class=False, multi_label=True)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model to `y`, which is (samples, labels) with NaN where a label is unknown.

        Samples with the same value in `groups`, such as one patient's, are held out together.
        Only the ratios of `sample_weight` matter, and a model that takes no weights refuses them.
        """
        self.classes_ = np.arange(len(self._fit(X, y, sample_weight, groups).names))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the (samples, labels) probability of each label."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        return (self._scores(X) > 0.5).astype(int)

    def score(self, X: Any, y: Any) -> float:
        """Return the average precision over each row's known labels."""
        scores, truth = self._beside_truth(X, y)
        name, metric = next(iter(self.model_.metrics().items()))
        truth = match_labels(truth, self.model_.names)
        return self.model_.rules.measure({name: metric}, scores, truth)[name]


class MultiViewClassifier(ClassifierMixin, Supervised):
    """Predicts one class for each sample, from views that may be missing.

    It takes the data and the parameters of `MultiViewMultilabel`.
    """

    task = "classification"

    def __init__(
        self,
        recipe: Any = "auto_classification",
        settings: Mapping[str, Any] | None = None,
        refit: bool = True,
        random_state: Seed = 0,
        device: str = "auto",
        views: Columns = None,
    ) -> None:
        super().__init__(recipe, settings, refit, random_state, device, views)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model to `y`, which is (samples,) with NaN or None for an unlabelled sample."""
        given = np.asarray(y := _one_column(y))
        if given.dtype.kind == "f":
            check_classification_targets(given[~np.isnan(given)])
        first_rows = self._fit(X, y, sample_weight, groups).values.argmax(0)
        self.classes_ = np.array(given[first_rows].tolist())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the (samples, classes) probabilities, in the order of `classes_`."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled samples."""
        scores, truth = self._beside_truth(X, y := _one_column(y))
        rows = truth.labelled
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        right = self.classes_[scores.argmax(1)][rows] == np.asarray(y)[rows]
        return float(np.average(right, weights=weights))


class MultiViewRegressor(RegressorMixin, Supervised):
    """Predicts one or more numbers for each sample, from views that may be missing.

    It takes the data and the parameters of `MultiViewMultilabel`.
    """

    task = "regression"

    def __init__(
        self,
        recipe: Any = "auto_regression",
        settings: Mapping[str, Any] | None = None,
        refit: bool = True,
        random_state: Seed = 0,
        device: str = "auto",
        views: Columns = None,
    ) -> None:
        super().__init__(recipe, settings, refit, random_state, device, views)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model to `y`, which is (samples,) or (samples, targets) with NaN if unknown."""
        self._fit(X, y, sample_weight, groups)
        self._is_vector = np.asarray(y).ndim == 1
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted targets, with as many dimensions as `y` had in `fit`."""
        scores = self._scores(X)
        return scores[:, 0] if self._is_vector else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of each target on its known values, averaged over the targets."""
        scores, truth = self._beside_truth(X, y)
        if len(truth.names) > 1 or len(self.model_.names) > 1:
            truth = match_labels(truth, self.model_.names)
        weights = np.ones(len(scores)) if sample_weight is None else np.asarray(sample_weight)
        shares = [
            r2_score(values[known], predicted[known], sample_weight=weights[known])
            for values, predicted, known in zip(
                truth.values.T, scores.T, truth.known.T, strict=True
            )
            if known.sum() > 1
        ]
        return float(np.mean(shares)) if shares else np.nan


def _one_column(y: Any) -> Any:
    """Classes that came as a table of one column, as a vector. A frame keeps its index."""
    if np.asarray(y).ndim != 2:
        return y
    vector = column_or_1d(np.asarray(y), warn=True)
    return y.iloc[:, 0] if hasattr(y, "iloc") else vector
