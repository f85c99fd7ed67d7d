"""Generated problems with a known answer, each beside the plain method that suits it.

They check the auto recipes for weak spots. They say nothing about accuracy on real data.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import main, table
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, adjusted_rand_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from mvplatform import MultiViewClassifier, MultiViewClusterer

Rng = np.random.Generator
Scores = list[float]


def blobs(rng: Rng, sizes: list[int], width: int, apart: float) -> tuple[np.ndarray, np.ndarray]:
    y = np.arange(len(sizes)).repeat(sizes)
    return rng.normal(apart * rng.normal(size=(len(sizes), width))[y]), y


def against_kmeans(views: list[np.ndarray], y: np.ndarray) -> Scores:
    plain = KMeans(y.max() + 1, n_init=10, random_state=0).fit(scale(np.hstack(views)))
    ours = MultiViewClusterer(y.max() + 1).fit(views)
    return [adjusted_rand_score(y, model.labels_) for model in (ours, plain)]


def against(rival: Any, views: list[Any], y: np.ndarray, rows: Any, ranked: bool = False) -> Scores:
    """Both are fitted on these rows, and scored on all later ones."""
    joined, rest = views[0] if len(views) == 1 else np.hstack(views), slice(max(rows) + 1, None)
    ours = MultiViewClassifier().fit([x[rows] for x in views], y[rows])
    found = [ours.predict_proba([x[rest] for x in views])]
    found += [rival.fit(joined[rows], y[rows]).predict_proba(joined[rest])]
    if ranked:
        return [roc_auc_score(y[rest], p[:, 1]) for p in found]
    return [accuracy_score(y[rest], p.argmax(1)) for p in found]


def a_flag_beside_clusters(rng: Rng) -> Scores:
    x, y = blobs(rng, [200] * 3, 6, 3)
    return against_kmeans([np.column_stack([x, rng.random(600) < 0.5])], y)


def grades(rng: Rng) -> Scores:
    y = np.arange(600) % 3
    return against_kmeans([rng.normal(1 + 4 * np.eye(3)[y], 0.6).round().clip(1, 5)], y)


def clusters_of_unequal_size(rng: Rng) -> Scores:
    x, y = blobs(rng, [60, 540], 12, 5)
    return against_kmeans(np.hsplit(x, 2), y)


def a_change_between_two_views(rng: Rng) -> Scores:
    y, first = np.arange(1000) % 3, rng.normal(0, 3, (1000, 3))
    views = [first, rng.normal(first + y[:, None], 0.2)]
    return against(LogisticRegression(max_iter=500), views, y, np.arange(500))


def a_rare_class(rng: Rng) -> Scores:
    y = np.tile([1] + 19 * [0], 200)
    views = np.hsplit(rng.normal(0.7 * y[:, None], size=(4000, 10)), 2)
    return against(LogisticRegression(), views, y, np.arange(200), ranked=True)


def an_oversampled_class(rng: Rng) -> Scores:
    y = np.tile([1] + 9 * [0], 500)
    rows = np.arange(600).repeat(1 + 8 * y[:600])
    return against(
        LogisticRegression(), [rng.normal(0.6 * y[:, None], size=(5000, 6))], y, rows, True
    )


def one_useful_column(rng: Rng) -> Scores:
    y = np.arange(900) % 2
    x = rng.normal(np.outer(4 * y, np.arange(2000) == 0))
    return against(
        LogisticRegression(alpha=10, l1_ratio=1, solver="newton-cd"), [x], y, np.arange(300)
    )


def rare_words(rng: Rng) -> Scores:
    y = rng.integers(10, size=4000)
    telling = 10_000 + 10 * rng.integers(9000, size=(4000, 12)) + y[:, None]
    words = np.hstack([telling, rng.integers(10_000, size=(4000, 60))])
    counts = sparse.csr_array((np.ones(words.size), (np.arange(4000).repeat(72), words.ravel())))
    return against(
        make_pipeline(TfidfTransformer(), LogisticRegression(alpha=0.1)),
        [counts],
        y,
        np.arange(3000),
    )


def a_view_of_one_row(rng: Rng) -> Scores:
    """Against the same model without that view."""
    x, y = blobs(rng, [130] * 3, 5, 1.5)
    lone = np.where(np.arange(390)[:, None] == rng.integers(390), x[:, 2:], np.nan)
    model = MultiViewClassifier().fit([x[:, :2], lone], y)
    return [model.score([x[:, :2], second], y) for second in (x[:, 2:], None)]


def a_code_for_missing(rng: Rng) -> Scores:
    """1 minus the highest probability, against that of the prior."""
    x, y = blobs(rng, [60] * 3, 10, 2)
    model = MultiViewClassifier().fit([x], y)
    x[:, 0] = -999
    return [1 - model.predict_proba([x]).max(1).mean(), 2 / 3]


def more_rows_than_are_exact(rng: Rng) -> Scores:
    """8,200 training rows, against the same model on 7,000."""
    modes = rng.integers(2000, size=10_200)
    x, y = rng.normal(rng.normal(size=(2000, 16))[modes], 0.35), modes % 100
    models = (MultiViewClassifier().fit([x[:rows]], y[:rows]) for rows in (8200, 7000))
    return [model.score([x[8200:]], y[8200:]) for model in models]


def shown(draws: int, *problems: Callable[[Rng], Scores]) -> Callable[[Path], None]:
    def row(problem: Callable[[Rng], Scores]) -> list[str]:
        ours, plain = np.transpose([problem(np.random.default_rng(seed)) for seed in range(draws)])
        figures = (ours.mean(), plain.mean(), (ours - plain).min())
        return [problem.__name__.replace("_", " "), *(f"{x:.2f}" for x in figures)]

    return lambda _: table(
        ["Problem", "Ours", "Plain method", "Worst difference"], map(row, problems)
    )


if __name__ == "__main__":
    tables = {
        "clusters": shown(5, a_flag_beside_clusters, grades, clusters_of_unequal_size),
        "classes": shown(
            5, a_change_between_two_views, a_rare_class, an_oversampled_class, one_useful_column
        ),
        "guards": shown(3, a_view_of_one_row, a_code_for_missing),
        "large": shown(1, rare_words, more_rows_than_are_exact),
    }
    main(__doc__, tables)
