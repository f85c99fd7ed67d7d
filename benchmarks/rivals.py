"""Other libraries' methods, run on the rows and masks that a recipe's seed gives."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans, spectral_clustering
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import silhouette_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import StandardScaler, normalize, scale

from mvplatform import Dataset


def with_blanks(data: Dataset) -> list[np.ndarray]:
    """Each view as (samples, features), with NaN in the rows that lack it."""
    views = [np.full((len(data), view.features), np.nan) for view in data.views]
    for whole, view in zip(views, data.views, strict=True):
        whole[view.rows] = _dense(view.values)
    return views


def _unit_rows(data: Dataset) -> list[Any]:
    """Each view as TF-IDF if it holds counts and else standardised, with rows of length 1."""
    views = []
    for view in data.views:
        x = view.values.astype(np.float32)
        is_counts = x.min() >= 0 and (x != 0).sum() < np.prod(x.shape) / 2
        x = (
            TfidfTransformer().fit_transform(x).toarray()
            if is_counts
            else scale(_dense(x).astype(float))
        )
        views.append(normalize(x).astype(np.float32))
    return views


def _dense(values: Any) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else values


def components(data: Dataset, dims: int, seed: int) -> np.ndarray:
    """The leading components of the joined, centred views, with rows of length 1."""
    blocks = [np.zeros((len(data), view.features), np.float32) for view in data.views]
    for block, view, x in zip(blocks, data.views, _unit_rows(data), strict=True):
        block[view.rows] = x - x.mean(0)
    return normalize(TruncatedSVD(dims, random_state=seed).fit_transform(np.hstack(blocks)))


def svd(rows: Any, seed: int, clusters: int) -> np.ndarray:
    """k-means on K + 1 components."""
    points = components(rows.train, clusters + 1, seed)
    return KMeans(clusters, n_init=10, random_state=seed).fit_predict(points)


def _graph(data: Dataset) -> sparse.csr_array:
    """The sum of the views' 10-neighbour cosine graphs."""
    total = sparse.csr_array((len(data), len(data)))
    for view, x in zip(data.views, _unit_rows(data), strict=True):
        x = sparse.csr_array(x) if np.mean(x != 0) < 0.05 else x
        filled = np.flatnonzero(abs(x).sum(1))
        links = kneighbors_graph(x[filled], 10, metric="cosine").tocoo()
        ends = (view.rows[filled][links.row], view.rows[filled][links.col])
        total += sparse.coo_array((links.data, ends), total.shape)
    return total + total.T


def spectral(rows: Any, seed: int, clusters: int) -> np.ndarray:
    """scikit-learn's spectral clustering of that graph."""
    return spectral_clustering(_graph(rows.train).toarray(), n_clusters=clusters, random_state=seed)


def graphs(rows: Any, seed: int, clusters: int) -> np.ndarray:
    """Spectral clustering of that graph, with the embedding's rows at length 1."""
    total = _graph(data := rows.train)
    roots = sparse.diags_array((total.sum(1) + 1e-9) ** -0.5)
    start = np.random.default_rng(seed).random(len(data))
    points = normalize(eigsh(roots @ total @ roots, clusters, which="LA", v0=start, tol=1e-6)[1])
    return KMeans(clusters, n_init=10, random_state=seed).fit_predict(points)


def silhouette_count(data: Dataset, candidates: Iterable[int], seed: int) -> int:
    """The number of k-means clusters with the best silhouette, on 50 components."""
    points = components(data, 50, seed)[np.random.default_rng(seed).permutation(len(data))[:1500]]

    def silhouette(count: int) -> float:
        return silhouette_score(points, KMeans(count, random_state=seed).fit_predict(points))

    return max(candidates, key=silhouette)


def standardised(train: Dataset, test: Dataset) -> list[list[np.ndarray]]:
    """The views of both parts, standardised on the training rows, and 0 where they are absent."""
    parts = with_blanks(train), with_blanks(test)
    scalers = [StandardScaler().fit(x) for x in parts[0]]
    return [
        [np.nan_to_num(s.transform(x)) for s, x in zip(scalers, part, strict=True)]
        for part in parts
    ]


def _logistic() -> Any:
    return LogisticRegressionCV(
        alphas=np.logspace(3, -1, 5), cv=3, scoring="neg_log_loss", max_iter=300
    )


def class_probabilities(train: Dataset, test: Dataset) -> dict[str, np.ndarray]:
    """Tuned logistic regression, one for each view averaged, and untuned forest and boosting."""
    y, (old, new) = train.labels.classes, standardised(train, test)
    models = {
        "Logistic": _logistic(),
        "Forest": RandomForestClassifier(random_state=0),
        "Boosting": HistGradientBoostingClassifier(random_state=0),
    }
    found = {k: m.fit(np.hstack(old), y).predict_proba(np.hstack(new)) for k, m in models.items()}
    late = np.full_like(found["Logistic"], 1e-6)
    for view, asked, x, z in zip(train.views, test.views, old, new, strict=True):
        if len(asked.rows):
            model = _logistic().fit(x[view.rows], y[view.rows])
            late[np.ix_(asked.rows, model.classes_)] += model.predict_proba(z[asked.rows])
    return found | {"Late fusion": normalize(late, "l1")}


def numbers(train: Dataset, test: Dataset) -> dict[str, np.ndarray]:
    """Tuned ridge regression, and untuned forest and boosting."""
    old, new = map(np.hstack, standardised(train, test))
    models = {
        "Ridge": RidgeCV(np.logspace(-2, 4, 13)),
        "Forest": RandomForestRegressor(max_features=0.33, random_state=0),
        "Boosting": HistGradientBoostingRegressor(random_state=0),
    }
    y = train.labels.values[:, 0]
    return {name: model.fit(old, y).predict(new)[:, None] for name, model in models.items()}
