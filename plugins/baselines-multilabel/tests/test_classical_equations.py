"""Each solver against its equations, written out with whole matrices and full decompositions."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.special import logit

from mvplatform import Batch, Context, Model, Pipeline, resolve
from mvplatform.testing import toy_data
from mvplatform_multilabel.classical import WeakLabels
from mvplatform_multilabel.glocal import Solver, principal_components
from mvplatform_multilabel.linalg import RowSets, polar, shrink

ROWS, LABELS = 50, 5


def sample(views=(6, 9, 4), missing=0.4):
    """Training rows with a third of their labels unknown, and new rows."""
    data = toy_data(rows=ROWS + 15, views=views, outputs=LABELS, missing=missing)
    known = np.indices(data.labels.known.shape).sum(0) % 3 > 0
    data = replace(data, labels=replace(data.labels, known=known))
    return data.take(np.arange(ROWS)), data.take(np.arange(ROWS, ROWS + 15))


def fit(train, use, **settings):
    curve = []
    context = Context(0, torch.device("cpu"), log=lambda _, point: curve.extend(point.values()))
    spec = resolve(Model, {"use": use, "transforms": []} | settings)
    return Pipeline.fit(spec, "multilabel", LABELS, train, context), curve


def margins(pipeline, data):
    return logit(pipeline.model.predict(data).astype(float)) / 2


def matrices(train):
    y, known = train.labels.values.astype(float), train.labels.known.astype(float)
    return y, known, known * (2 * y - 1)


def filled(data, train):
    views = []
    for view, fitted in zip(data.views, train.views, strict=True):
        x = np.tile(fitted.values.mean(0, dtype=float), (len(data), 1))
        x[view.rows] = view.values
        views.append(x / np.linalg.norm(x, axis=1, keepdims=True))
    return views


def ones_after(x):
    return np.column_stack([x, np.ones(len(x))])


def dense_shrink(x, threshold):
    u, s, v = np.linalg.svd(x, full_matrices=False)
    return u * np.maximum(s - threshold, 0) @ v


def dense_polar(x, cutoff):
    u, s, v = np.linalg.svd(x, full_matrices=False)
    return u[:, s >= cutoff] @ v[s >= cutoff]


def theta_of(errors, evenness):
    theta = 1 / len(errors) + (np.mean(errors) - np.array(errors)) / evenness
    theta[theta < 0] = 1e-7
    return theta / theta.sum()


def assert_kernel_scores(pipeline, train, new, kernel, theta, coefficients):
    def scores(data):
        parts = zip(theta, filled(data, train), filled(train, train), coefficients, strict=True)
        return sum(t * kernel(cdist(x, z, "sqeuclidean")) @ b for t, x, z, b in parts)

    y, known, _ = matrices(train)
    fitted = scores(train)
    candidates = np.linspace(0, fitted.max(), 51)
    threshold = candidates[np.argmin([(known * ((fitted > t) != y)).sum() for t in candidates])]
    np.testing.assert_allclose(margins(pipeline, new), 2 * (scores(new) - threshold), atol=1e-4)


def test_sets_of_rows_are_decomposed_as_if_one_by_one():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 9))
    sets = [rng.permutation(40)[:size] for size in (0, 1, 2, 2, 15, 16, 29, 32, 40)]
    batched = RowSets([torch.tensor(rows) for rows in sets], 40)
    for ours, plain in ((shrink, dense_shrink), (polar, dense_polar)):
        expected = np.zeros_like(x)
        for rows in sets[1:]:
            expected[rows] += plain(x[rows], 2.0)
        found = batched.apply(lambda block, ours=ours: ours(block, 2.0), torch.tensor(x))
        np.testing.assert_allclose(found, expected, atol=1e-9)
    total = sum(np.linalg.norm(x[rows], "nuc") for rows in sets[1:])
    assert batched.nuclear_norm(torch.tensor(x)).item() == pytest.approx(total, rel=1e-6)


def cdmm_targets(views, y, affinity):
    sums = [y.T @ ones_after(x) for x in views]
    if affinity == "code":
        of_labels = 1 - cdist(y.T, y.T, "hamming")
        of_views = [1 - cdist(x, x, "seuclidean", V=x.var(0, ddof=1)) for x in sums]
    else:
        of_labels = 1 - cdist(y.T, y.T, "jaccard")
        means = [x / y.sum(0)[:, None] for x in sums]
        of_views = [np.exp(-cdist(x, x, "sqeuclidean")) for x in means]
    links = 0.9 * of_labels + 0.1 * np.mean(of_views, 0)
    links[links < 0.01] = 0
    scale = np.diag(links.sum(1) ** -0.5)
    return y @ scale @ links @ scale


@pytest.mark.parametrize(
    ("affinity", "widths", "missing", "evenness"),
    [("code", (6, 9, 4), 0.4, 50.0), ("paper", (6, 9, 4), 0.4, 0.5), ("code", (6,), 0, 50.0)],
)
def test_cdmm(affinity, widths, missing, evenness):
    train, new = sample(widths, missing)
    views, centring = filled(train, train), np.eye(ROWS) - 1 / ROWS
    targets = cdmm_targets(views, matrices(train)[0], affinity)
    kernels = [np.exp(-cdist(x, x, "sqeuclidean") / 0.7) for x in views]
    penalty, coefficients = np.zeros((ROWS, ROWS)), []
    for k in kernels:
        penalty += sum(centring @ other @ centring for other in kernels if other is not k)
        coefficients.append(np.linalg.solve(k + 0.05 * penalty @ k + np.eye(ROWS) / 3, targets))
    errors = [np.square(k @ b - targets).sum() for k, b in zip(kernels, coefficients, strict=True)]
    settings = {"sigma": 0.7, "c": 3, "diversity": 0.05, "label_share": 0.9, "evenness": evenness}
    pipeline, _ = fit(train, "cdmm", affinity=affinity, **settings)
    theta = theta_of(errors, evenness)
    assert_kernel_scores(pipeline, train, new, lambda d: np.exp(-d / 0.7), theta, coefficients)


def laplacian(x, neighbours):
    distances = cdist(x, x, "sqeuclidean") + np.diag(np.full(len(x), np.inf))
    links = np.zeros_like(distances)
    for row, near in enumerate(distances.argsort(1, kind="stable")[:, :neighbours]):
        links[row, near] = np.exp(-distances[row, near] / 2)
    links = np.maximum(links, links.T)
    return np.diag(links.sum(1)) - links


@pytest.mark.parametrize("missing", [0, 0.4])
def test_lvsl(missing):
    train, new = sample(missing=missing)
    views, y, eye = filled(train, train), matrices(train)[0], np.eye(ROWS)
    l1, l2, l3, l4, l5, mu = 0.2, 100.0, 0.3, 2.0, 0.05, 0.1
    kernels = [np.exp(-cdist(x, x, "sqeuclidean") / 0.5) for x in views]
    graphs = [laplacian(x, 4) for x in views]
    soft, theta, b = [np.full_like(y, 0.5)] * 3, np.full(3, 1 / 3), [None] * 3
    c, multipliers = np.eye(LABELS), np.zeros((LABELS, LABELS))
    for _ in range(6):
        errors = []
        for v, (k, graph, t) in enumerate(zip(kernels, graphs, theta, strict=True)):
            b[v] = np.linalg.solve(t * k + l1 * eye, t * soft[v])
            soft[v] = p = np.linalg.solve(
                (t + l4) * eye + t * l3 * graph, t * k @ b[v] + l4 * y @ c
            )
            errors.append(np.square(k @ b[v] - p).sum() + l3 * np.trace(p.T @ graph @ p))
        z = dense_shrink(c + multipliers / mu, l5 / mu)
        c = np.linalg.solve(
            3 * y.T @ y + mu / l4 * np.eye(LABELS), sum(soft).T @ y + (mu * z - multipliers) / l4
        )
        multipliers, mu, theta = multipliers + mu * (c - z), 1.5 * mu, theta_of(errors, l2)
    weights = {"ridge": l1, "evenness": l2, "smoothness": l3, "tie": l4, "low_rank": l5}
    pipeline, _ = fit(train, "lvsl", sigma=0.5, neighbours=4, iterations=6, **weights)
    assert_kernel_scores(pipeline, train, new, lambda d: np.exp(-d / 0.5), theta, b)


def test_naim3l():
    train, new = sample()
    _, known, signs = (np.vstack([a[view.rows] for view in train.views]) for a in matrices(train))
    x = block_diag(*(ones_after(view.values) for view in train.views))
    blocks, weight, mu = [x[column > 0] for column in signs.T], 1.5, 8.0
    with torch.random.fork_rng():
        torch.manual_seed(0)
        b = 2 * torch.rand(x.shape[1], LABELS).double().numpy() - 1
        torch.manual_seed(0)
        settings = {"use": "naim3l", "rank_weight": weight, "mu": mu, "iterations": 12}
        pipeline, _ = fit(train, **settings)
        torch.manual_seed(0)
        pipeline.model.fit(train, Context(0, torch.device("cpu")))
    z = multipliers = [np.zeros((len(block), LABELS)) for block in blocks]
    for _ in range(12):
        pull = x.T @ (weight * dense_polar(x @ b, 0.005**0.5) - known * (x @ b - signs))
        pull += sum(k.T @ (mu * zk - m) for k, zk, m in zip(blocks, z, multipliers, strict=True))
        b = np.linalg.solve(mu * sum(k.T @ k for k in blocks), pull)
        shifted = [k @ b + m / mu for k, m in zip(blocks, multipliers, strict=True)]
        z = [dense_shrink(matrix, weight / mu) for matrix in shifted]
        multipliers = [mu * (matrix - zk) for matrix, zk in zip(shifted, z, strict=True)]
    expected = np.zeros((len(new), LABELS))
    for view, part in zip(new.views, np.split(b, [7, 17]), strict=True):
        expected[view.rows] += ones_after(view.values) @ part
    np.testing.assert_allclose(
        margins(pipeline, new), expected / new.present.sum(1, keepdims=True), atol=1e-3
    )


def test_naim3l_reaches_least_squares_where_the_plain_step_would_diverge():
    train, _ = sample(views=(6,), missing=0)
    rare = train.labels.values & (np.arange(ROWS) < 4)[:, None]
    train = replace(train, labels=replace(train.labels, values=rare, known=np.ones_like(rare)))
    pipeline, _ = fit(train, "naim3l", rank_weight=0, mu=1, tolerance=1e-7)
    x = ones_after(train.views[0].values)
    expected = x @ np.linalg.lstsq(x, 2.0 * rare - 1)[0]
    np.testing.assert_allclose(margins(pipeline, train), expected, atol=1e-3)


def dm2l_objective(scores, train, weight):
    y, known, signs = matrices(train)
    within = sum(np.linalg.norm(scores[column > 0], "nuc") for column in y.T)
    error = np.square(known * (scores - signs)).sum() / 2
    return error + weight * (within - np.linalg.norm(scores, "nuc"))


def test_dm2l_takes_the_steepest_steps():
    train, new = sample()
    x, (y, known, signs) = ones_after(np.hstack(filled(train, train))), matrices(train)
    b = np.eye(x.shape[1], LABELS)
    for _ in range(5):
        scores = x @ b
        pull = known * (scores - signs) - 0.1 * dense_polar(scores, 0.005)
        for column in y.T:
            pull[column > 0] += 0.1 * dense_polar(scores[column > 0], 0.005)
        gradient = x.T @ pull
        b = b - gradient * np.square(gradient).sum() / np.square(known * (x @ gradient)).sum()
    pipeline, _ = fit(train, "dm2l", rank_weight=0.1, iterations=5)
    expected = ones_after(np.hstack(filled(new, train))) @ b
    np.testing.assert_allclose(margins(pipeline, new), expected, atol=1e-4)


@pytest.mark.parametrize("form", ["linear", "kernel"])
@pytest.mark.parametrize("weight", [1e-4, 3.0])
def test_dm2l_never_raises_its_objective(form, weight):
    train, _ = sample()
    pipeline, curve = fit(train, "dm2l", form=form, rank_weight=weight, steps=8, iterations=6)
    assert len(curve) > 1 and all(after < before for before, after in pairwise(curve))
    expected = dm2l_objective(margins(pipeline, train), train, weight)
    assert curve[-1] == pytest.approx(expected, rel=1e-3)


def test_dm2l_with_a_kernel_and_no_norms_interpolates():
    train, new = sample(missing=0)
    train = replace(train, labels=replace(train.labels, known=np.ones((ROWS, LABELS))))
    x, z = (np.hstack(filled(rows, train)) for rows in (train, new))
    own, across = (np.exp(-cdist(rows, x, "sqeuclidean") / (2 * 0.3**2)) for rows in (x, z))
    pipeline, _ = fit(train, "dm2l", form="kernel", sigma=0.3, rank_weight=0, iterations=1)
    expected = across @ np.linalg.solve(own, matrices(train)[2])
    np.testing.assert_allclose(margins(pipeline, new), expected, atol=1e-3)


GLOCAL = {"rank": 3, "local_weight": 0.3, "global_weight": 0.5, "ridge": 0.4, "coupling": 2.0}


def glocal_objective(x, groups, train, u, v, b, z):
    _, known, signs = map(torch.tensor, matrices(train))
    total, (m, d), k, scores = known.sum(), x.shape, 3, x @ b @ u.T
    value = (known * (v @ u.T - signs)).square().sum()
    value = value + 2.0 * total / (k * m) * (v - x @ b).square().sum()
    for weight, size, block in ((0.125, m, v), (0.125, LABELS, u), (0.4, d, b)):
        value = value + weight * total / (k * size) * block.square().sum()
    for group, factor in enumerate(z):
        inside = groups == group
        value = value + 0.5 * total / m**2 * inside.sum() / m * (scores @ factor).square().sum()
        value = value + 0.3 * total * 9 / m**2 * (scores[inside] @ factor).square().sum()
    return value


@pytest.mark.parametrize("widths", [(6, 4), (60, 30)], ids=["tall", "wide"])
def test_glocal_lowers_its_objective_to_a_stationary_point(widths):
    train, _ = sample(widths)
    x, groups = torch.tensor(ones_after(np.hstack(filled(train, train)))), torch.arange(ROWS) % 3
    components = principal_components(x)
    torch.manual_seed(0)
    settings = resolve(Model, {"use": "glocal"} | GLOCAL).settings
    solver = Solver(components, groups, WeakLabels.of(Batch.of(train)), x.shape[1], settings)
    solver.warm_up()
    curve = [solver.objective().item()]
    for _ in range(60):
        solver.update()
        curve.append(solver.objective().item())
    assert np.diff(curve).max() < 1e-9
    b = torch.linalg.pinv(x) @ components @ solver.b
    blocks = [block.clone().requires_grad_() for block in (solver.u, solver.v, b)]
    value = glocal_objective(x, groups, train, *blocks, solver.z)
    assert value.item() == pytest.approx(curve[-1])
    assert max(g.abs().max() for g in torch.autograd.grad(value, blocks)) < 0.05
    np.testing.assert_allclose(solver.z.norm(dim=2), 1)


@pytest.mark.parametrize("widths", [(6, 4), (60, 30)], ids=["tall", "wide"])
def test_glocal_without_correlations_is_a_ridge_regression_on_its_latent_labels(widths):
    train, new = sample(widths)
    plain = GLOCAL | {"local_weight": 0, "global_weight": 0}
    pipeline, _ = fit(train, "glocal", warm_up=150, iterations=1, **plain)
    x, z = (ones_after(np.hstack(filled(rows, train))) for rows in (train, new))
    _, known, signs = matrices(train)
    u, b = pipeline.model.decoder.numpy(), pipeline.model.regressor.numpy()
    a0, av = (weight * known.sum() / (3 * ROWS) for weight in (2.0, 0.125))
    v = [
        np.linalg.solve(u.T * mask @ u + (a0 + av) * np.eye(3), u.T @ row + a0 * h)
        for mask, row, h in zip(known, signs, x @ b, strict=True)
    ]
    penalty = 0.4 * known.sum() / (3 * x.shape[1]) / a0
    ridge = np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ v)
    np.testing.assert_allclose(margins(pipeline, new), z @ ridge @ u.T, atol=2e-3)
