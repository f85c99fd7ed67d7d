"""Graph operators against plain dense matrices."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from torch.overrides import TorchFunctionMode

import mvplatform
from mvplatform import Batch, Graph, Hypergraph
from mvplatform.nn import SparseProduct, nearest, neighbours
from mvplatform.testing import pretend_cuda, toy_data


def inverse(values):
    return np.array([1 / value if value else 0 for value in values])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 7), st.integers(1, 12))
def test_hypergraph_walk_with_isolated_rows_and_empty_hyperedges(seed, rows, edges):
    h = (np.random.default_rng(seed).random((rows, edges)) < 0.3).astype(float)
    walk = np.diag(inverse(h.sum(1))) @ h @ np.diag(inverse(h.sum(0))) @ h.T
    graph, x = (
        Hypergraph(sparse.csr_array(h.T)),
        torch.eye(rows, dtype=torch.float64, requires_grad=True),
    )
    np.testing.assert_allclose(graph.propagate(x).detach(), walk, atol=1e-12)
    np.testing.assert_allclose(graph.stationary, h.sum(1) / max(1, h.sum()))
    (gradient,) = torch.autograd.grad(graph.propagate(x).trace(), x)
    np.testing.assert_allclose(gradient, walk.T, atol=1e-12)


def test_plain_graph_is_symmetrised():
    links = np.array([[0, 1, 0], [0, 0, 1], [0, 1, 0]])
    affinity = np.eye(3) + (links + links.T) / 2
    walk = Graph(sparse.csr_array(links)).propagate(torch.eye(3))
    np.testing.assert_allclose(walk, affinity / affinity.sum(1, keepdims=True), atol=1e-6)


def test_sparse_product_gradient():
    product = SparseProduct(sparse.random_array((5, 7), density=0.4, rng=0))
    assert torch.autograd.gradcheck(
        product, torch.randn(7, 3, dtype=torch.float64, requires_grad=True)
    )


def test_the_cuda_kernel_of_torch_sparse_gets_int64_indices(monkeypatch):
    types = []

    def spmm_sum(row, pointers, column, weights, _, __, x):
        types.extend(index.dtype for index in (row, pointers, column))
        summed = x.new_zeros(len(pointers) - 1, x.shape[1])
        return summed.index_add(0, row, weights[:, None] * x[column])

    monkeypatch.setattr("torch_geometric.typing.WITH_TORCH_SPARSE", True)
    monkeypatch.setattr(torch.ops, "torch_sparse", SimpleNamespace(spmm_sum=spmm_sum))
    matrix = sparse.random_array((5, 7), density=0.4, rng=0)
    with pretend_cuda():
        found = SparseProduct(matrix)(torch.eye(7, device="cuda")).cpu()
    assert types == [torch.int64] * 3
    np.testing.assert_allclose(found, matrix.toarray(), atol=1e-6)


def test_on_macos_a_large_search_is_exact_in_blocks_without_faiss(monkeypatch):
    sizes = []

    class Sizes(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            sizes.append(result.numel() if torch.is_tensor(result) else 0)
            return result

    points = torch.randn(6000, 4, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(neighbours, "MAX_EXACT_POINTS", 5000)
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.setattr(sys, "platform", "darwin")
    with Sizes():
        products, _ = nearest(points, 3)
    assert max(sizes) < len(points) ** 2 / 8
    expected = (points[:500] @ points.T).fill_diagonal_(-torch.inf).topk(3).values
    torch.testing.assert_close(products[:500], expected)


def test_neighbours_across_blocks():
    points = torch.randn(2500, 4, generator=torch.Generator().manual_seed(0))
    expected = (points @ points.T).fill_diagonal_(-torch.inf).topk(3).values
    torch.testing.assert_close(nearest(points, 3)[0], expected)


@pytest.fixture(scope="module")
def fitted():
    data = toy_data(rows=30)
    model = {
        "use": "network",
        "width": 4,
        "retain": 0.0,
        "graph": {"use": "knn_hypergraph", "k": 3},
        "train": {"epochs": 1},
    }
    plan = mvplatform.plan_for({"model": model, "transforms": []}, data=data)
    train = data.take(np.arange(24))
    return plan.fit(train, 0, torch.device("cpu")).model, train, data.take(np.arange(24, 30))


def incidences(model, train):
    for view, held in zip(train.views, model.graphs.graphs, strict=True):
        h = np.zeros((len(train), len(view.rows)))
        h[view.rows] = held.graph.links.toarray().T
        yield h


def test_the_mixture_is_the_normalised_fused_walk(fitted):
    model, train, _ = fitted
    hs = list(incidences(model, train))
    walks = [np.diag(inverse(h.sum(1))) @ h @ np.diag(1 / h.sum(0)) @ h.T for h in hs]
    shares = [h.sum(1) / h.sum() / 3 for h in hs]
    pi = sum(shares)
    walk = sum((share / pi)[:, None] * p for share, p in zip(shares, walks, strict=True))
    np.testing.assert_allclose(walk.sum(1), 1)
    np.testing.assert_allclose(pi @ walk, pi)
    half = np.sqrt(pi)[:, None] * walk / np.sqrt(pi)
    smooth = model.smooth.train()(torch.eye(24), Batch.of(train, fitted=True)).numpy()
    np.testing.assert_allclose(smooth, (half + half.T) / 2, atol=1e-6)
    lowest, *_, highest = np.linalg.eigvalsh(smooth)
    assert lowest > -1e-6 and highest == pytest.approx(1)


def test_a_new_row_joins_its_neighbours_hyperedges_and_spawns_one(fitted):
    model, train, new = fitted
    hs, u = list(incidences(model, train)), np.random.default_rng(0).normal(size=(len(new), 4))
    v = (
        model.smooth.fitted_input.numpy()
        / np.sqrt(sum(h.sum(1) / h.sum() / 3 for h in hs))[:, None]
    )
    expected = []
    for row in range(len(new)):
        joined = []
        for h, view, held in zip(
            hs, new.take(np.array([row])).views, model.graphs.graphs, strict=True
        ):
            if len(view.rows):
                near = held.builder.link(held.points, torch.tensor(view.values)).toarray()[0]
                spawned = np.zeros(len(train))
                spawned[held.rows] = near
                # Each hyperedge: the new row's weight in it, and the fitted rows' weights.
                edges = [*((near[j], h[:, j]) for j in np.flatnonzero(near)), (1, spawned)]
                joined += [(own / 3 / h.sum(), np.r_[members, own]) for own, members in edges]
        root = np.sqrt(sum(share for share, _ in joined))
        every = np.vstack([v, u[row] / root])
        expected.append(sum(s * np.average(every, 0, weights) for s, weights in joined) / root)
    smoothed = model.smooth.eval()(torch.tensor(u).float(), Batch.of(new))
    np.testing.assert_allclose(smoothed, expected, atol=1e-5)


def test_approximate_search_finds_nearly_all_neighbours_and_never_the_point_itself():
    points = torch.from_numpy(toy_data(rows=20_001, views=[8], missing=0).views[0].values)
    points = torch.nn.functional.normalize(points)
    products, found = nearest(points, 5)
    assert not (found == torch.arange(len(points))[:, None]).any()
    exact = (points[:200] @ points.T).topk(6).values
    assert torch.isclose(products[:200], exact[:, 1:]).float().mean() > 0.98
    assert torch.isclose(nearest(points, 6, points[:200])[0], exact).float().mean() > 0.98


@pytest.mark.parametrize("rows", [50, 9000])
def test_bfloat16_touches_only_the_products_that_train(rows):
    from mvplatform.training.precision import training_precision

    links = sparse.random_array(
        (rows, rows), density=5 / rows, random_state=np.random.default_rng(0)
    ) + sparse.eye_array(rows)
    graph, x = Hypergraph(links), torch.rand(rows, 200, requires_grad=True)
    exact = graph.propagate(x)
    with training_precision("bfloat16", torch.nn.Linear(2, 2), torch.device("cpu")):
        rounded, evaluated = graph.propagate(x), graph.propagate(x.detach())
    assert torch.equal(evaluated, exact) and not torch.equal(rounded, exact)
    torch.testing.assert_close(rounded, exact, rtol=0.02, atol=0)
    gradients = (torch.autograd.grad(y.sum(), x)[0] for y in (rounded, exact))
    torch.testing.assert_close(*gradients, rtol=0.02, atol=0)
