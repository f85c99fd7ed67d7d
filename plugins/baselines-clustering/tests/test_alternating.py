"""CBG, PIMVC and SCSL against plain dense versions of their equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import linalg, optimize, sparse
from scipy.spatial.distance import cdist

from mvplatform import UserError, run
from mvplatform.testing import toy_data
from mvplatform_clustering import algebra, pimvc, scsl

K = 4
DATA = toy_data("clustering", rows=70, views=(7, 9, 6))
NEW = toy_data("clustering", rows=12, views=(7, 9, 6), seed=1)


def fit(name, data=DATA, **settings):
    recipe = {"task": "clustering", "model": {"use": name, **settings}}
    return run(recipe, data=data, device="cpu").trials[0]


def dense(trial, data=DATA):
    """The transformed views with zeros where they are absent, and the mask."""
    views = []
    for view in trial.model.pipeline.transform(data).views:
        views.append(np.zeros((len(data), view.features)))
        views[-1][view.rows] = view.values
    return views, data.present.astype(float)


def objectives(trial):
    return np.array([value for _, name, value in trial.curves if name == "objective"])


def polar(matrix):
    return linalg.polar(matrix)[0]


def leading(matrix):
    vectors = np.linalg.svd(matrix)[0][:, :K]
    return vectors * np.sign(vectors[np.abs(vectors).argmax(0), range(K)])


def laplacian(graph):
    return np.diag(graph.sum(1)) - graph


def on_simplex(slopes, offsets):
    """slopes * max(0, t - offsets), for the t that makes it sum to 1."""

    def row(t):
        return slopes * np.maximum(0, t - offsets)

    return row(optimize.brentq(lambda t: row(t).sum() - 1, -1e6, 1e6, xtol=1e-15, maxiter=500))


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def same_geometry(first, second):
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=1e-5)


@pytest.mark.parametrize("anchors", [1, 2])
def test_cbg_follows_its_equations(anchors):
    trial = fit("cbg", anchors_per_cluster=anchors, sweeps=4, tolerance=0)
    (views, mask), alpha, values = dense(trial), np.full(3, 1 / 3), []
    z, bases = np.eye(70, anchors * K), [np.eye(x.shape[1], K) for x in views]
    for _ in range(4):
        h = sum(w**2 * x @ p for w, x, p in zip(alpha, views, bases, strict=True))
        a = polar(h.T @ z)
        z = np.array([on_simplex(1, -y) for y in h @ a / (0.1 + mask @ alpha**2)[:, None]])
        errors = np.array(
            [mask[:, v] @ ((views[v] - z @ a.T @ bases[v].T) ** 2).sum(1) for v in range(3)]
        )
        alpha = errors**-0.5 / (errors**-0.5).sum()
        values.append(alpha**2 @ errors + 0.1 * (z**2).sum())
        bases = [polar(x.T @ z @ a.T) for x in views]
    np.testing.assert_allclose(objectives(trial), values, rtol=1e-7)
    same_geometry(trial.model.pipeline.embed(DATA), leading(z))


def test_cbg_stops_when_its_objective_settles_and_scores_its_rows_as_new_ones():
    trial = fit("cbg", unit_embedding=True)
    changes = np.abs(np.diff(objectives(trial))) / objectives(trial)[:-1]
    assert changes[-1] < 1e-3 <= changes[:-1].min()
    np.testing.assert_allclose(trial.model.predict(DATA), trial.scores, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(trial.model.pipeline.embed(NEW), axis=1), 1, 1e-5)


@pytest.mark.parametrize("transforms", [["normalize"], []])
def test_pimvc_follows_its_equations(transforms):
    trial = fit("pimvc", ridge=2.0, smoothness=0.5, sweeps=6, tolerance=0, transforms=transforms)
    (views, mask), graph, values = dense(trial), np.zeros((70, 70)), []
    seen = [np.flatnonzero(column) for column in mask.T]
    for x, rows in zip(views, seen, strict=True):
        links = np.zeros((70, 70))
        links[rows[:, None], rows[cdist(x[rows], x[rows]).argsort(1)[:, 1:4]]] = 1
        graph += np.maximum(links, links.T)
    bases = [leading((x[at] - x[at].mean(0)).T) for x, at in zip(views, seen, strict=True)]
    roots = [linalg.inv(linalg.sqrtm(x.T @ x + 2 * np.eye(x.shape[1]))) for x in views]
    for _ in range(6):
        total = sum(x @ p for x, p in zip(views, bases, strict=True))
        y = linalg.solve(np.diag(mask.sum(1)) + 0.5 * laplacian(graph), total)
        bases = [root @ polar(root @ x.T @ y) for root, x in zip(roots, views, strict=True)]
        errors = sum(mask[:, v] @ ((views[v] @ bases[v] - y) ** 2).sum(1) for v in range(3))
        penalty = 2 * sum((p**2).sum() for p in bases) + 0.5 * np.trace(y.T @ laplacian(graph) @ y)
        values.append((errors + penalty) / mask.sum())
    np.testing.assert_allclose(objectives(trial), values, rtol=1e-7)
    assert (np.diff(values) < 0).all()

    new, has = dense(trial, NEW)
    sums = [
        has[:, [v]]
        * (new[v] @ bases[v] + 0.5 * y[at[cdist(new[v], x[at]).argsort(1)[:, :3]]].sum(1))
        for v, (x, at) in enumerate(zip(views, seen, strict=True))
    ]
    expected = sum(sums) / (has.sum(1, keepdims=True) * (1 + 0.5 * 3))
    np.testing.assert_allclose(trial.model.pipeline.embed(NEW), expected, atol=1e-6)


def test_pimvc_makes_four_sweeps_at_its_defaults():
    assert fit("pimvc").record["chosen"] == {"sweeps": 4}


def test_copies_of_a_row_get_no_loop_and_no_extra_link():
    graph = pimvc.neighbour_graph(torch.ones(9, 2).double(), torch.arange(9), 2, 9).toarray()
    assert not graph.diagonal().any()
    assert graph.sum(1).min() >= 2 and graph.sum() <= 2 * 9 * 2


def similarity(apart, gaps):
    slopes = np.divide(0.5, apart, out=np.zeros_like(apart), where=apart > 1e-12)
    return np.array([on_simplex(*row) for row in zip(slopes, gaps, strict=True)])


def mean_distances(first, first_mask, second, second_mask):
    """Between any projected view of a row and any of another."""
    total = sum(
        np.outer(first_mask[:, v], second_mask[:, w]) * cdist(x, y, "sqeuclidean")
        for v, x in enumerate(first)
        for w, y in enumerate(second)
    )
    return total / np.outer(first_mask.sum(1), second_mask.sum(1))


def ascent(q, d):
    p, values = polar(-d), []
    while len(values) < 5 or values[-1] - values[-2] > 1e-3 * (values[1] - values[0]):
        p = polar(q @ p - d)
        p = p @ polar(-p.T @ d)
        values.append(np.trace(p.T @ q @ p - 2 * p.T @ d))
    return p


@pytest.mark.parametrize("weight", [0.01, 0.3], ids=["dense", "sparse"])
def test_scsl_follows_its_equations(weight):
    trial = fit("scsl", smoothness=weight, fidelity=2.0, sweeps=3, tolerance=0)
    (views, mask), s, values = dense(trial), np.zeros((70, 70)), []
    c = mask.sum(1, keepdims=True)
    g = sum(leading(x - x.mean(1, keepdims=True)) for x in views) / c
    bases = [polar(x.T @ g) for x in views]
    for x, at in zip(views, map(np.flatnonzero, mask.T), strict=True):
        gaps = weight / 2 * cdist(g[at], g[at], "sqeuclidean")
        s[np.ix_(at, at)] += similarity(cdist(x[at], x[at], "sqeuclidean"), gaps) / c[at]
    for _ in range(3):
        y = s.T**2 / (c * c.T)
        for v, x in enumerate(views):
            total = sum(other @ p for other, p in zip(views, bases, strict=True))
            bases[v] = ascent(x.T @ (y @ c * x), x.T @ (y @ total + 2 * g))
        projected = [x @ p for x, p in zip(views, bases, strict=True)]
        g = linalg.solve(np.diag(c[:, 0]) + weight / 2 * laplacian((s + s.T) / 2), sum(projected))
        apart = mean_distances(projected, mask, projected, mask)
        s = similarity(apart, gaps := weight / 2 * cdist(g, g, "sqeuclidean"))
        errors = sum(mask[:, v] @ ((views[v] - g @ bases[v].T) ** 2).sum(1) for v in range(3))
        values.append((apart * s**2 + gaps * s).sum() + 2 * errors)
    np.testing.assert_allclose(objectives(trial), values, rtol=1e-6)

    degrees = (s + s.T).sum(1)
    spectral = unit(linalg.eigh((s + s.T) / np.sqrt(np.outer(degrees, degrees)))[1][:, -K:])
    new, has = dense(trial, NEW)
    new = [x @ p for x, p in zip(new, bases, strict=True)]
    gaps = weight / 2 * cdist(sum(new) / has.sum(1, keepdims=True), g, "sqeuclidean")
    links = similarity(mean_distances(new, has, projected, mask), gaps)
    same_geometry(trial.model.pipeline.embed(NEW), unit(links @ spectral))


def test_a_large_graph_in_pieces_gives_the_dense_eigenvectors():
    rng = np.random.default_rng(0)
    pieces = [sparse.random_array((200, 200), density=0.05, rng=rng) for _ in range(3)]
    graph = sparse.block_diag([piece + piece.T for piece in pieces], "csr")
    found = algebra.spectral_embedding(graph, 3, torch.device("cpu")).numpy()
    same_geometry(found, np.eye(3).repeat(200, 0))


@pytest.mark.parametrize("factor", [1, 3, 7])
def test_scsl_joins_close_pieces_where_its_graph_has_more_than_the_clusters(factor):
    # This graph has five pieces. Rows are scaled to length 1, so the factor only changes rounding.
    data = toy_data("clustering")
    data = replace(data, views=tuple(replace(x, values=factor * x.values) for x in data.views))
    trial = fit("scsl", data)
    assert trial.record["metrics"]["acc"] == 1
    assert (trial.model.predict(data).argmax(1) == trial.scores.argmax(1)).all()


def test_a_similarity_that_fills_up_is_refused(monkeypatch):
    monkeypatch.setattr(scsl, "MAX_LINKS", 2500)
    fit("scsl")
    with pytest.raises(UserError, match=r"more than 2,500 links. Raise model.smoothness"):
        fit("scsl", smoothness=1e-4)
