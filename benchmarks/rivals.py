"""Other libraries' methods, run on the rows and masks that a recipe's seed gives."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mvplatform import Dataset


def with_blanks(data: Dataset) -> list[np.ndarray]:
    """Each view as (samples, features), with NaN in the rows that lack it."""
    views = [np.full((len(data), view.features), np.nan) for view in data.views]
    for whole, view in zip(views, data.views, strict=True):
        whole[view.rows] = view.values
    return views


def nemo(rows: Any, seed: int, clusters: int, neighbours: int | None = None) -> np.ndarray:
    """NEMO from `imml`, on standardised views."""
    from imml.cluster import NEMO

    views = [pd.DataFrame(StandardScaler().fit_transform(x)) for x in with_blanks(rows.train)]
    return NEMO(clusters, num_neighbors=neighbours, random_state=seed).fit_predict(views)


def boosting(rows: Any, seed: int) -> np.ndarray:
    """Histogram gradient boosting on the joined views. It takes blanks as they are."""
    parts = _joined(rows)
    models = (
        HistGradientBoostingClassifier(
            max_leaf_nodes=leaves, max_features=0.3, early_stopping=False, random_state=seed
        )
        for leaves in (8, 31)
    )
    return _best_on_validation(models, parts, rows)


def svm(rows: Any, seed: int) -> np.ndarray:
    """A Gaussian SVM on the joined, standardised views, with blanks at the training mean."""
    parts = _joined(rows)
    scaler = StandardScaler().fit(parts[0])
    parts = [np.nan_to_num(scaler.transform(part)) for part in parts]
    models = (
        SVC(C=c, gamma=gamma / parts[0].shape[1]) for c in (1, 10, 100) for gamma in (0.3, 1, 3, 10)
    )
    return _best_on_validation(models, parts, rows)


def _joined(rows: Any) -> list[np.ndarray]:
    return [np.hstack(with_blanks(part)) for part in (rows.train, rows.validation, rows.test)]


def _best_on_validation(models: Iterable[Any], parts: list[np.ndarray], rows: Any) -> np.ndarray:
    train, validation, test = parts
    fitted = (model.fit(train, rows.train.labels.classes) for model in models)
    best = max(fitted, key=lambda model: model.score(validation, rows.validation.labels.classes))
    return best.predict(test)
