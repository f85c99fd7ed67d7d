"""Each closed form against a plain dense version."""

import numpy as np
import pytest
import torch
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import MultiTaskLasso
from sklearn.preprocessing import KernelCenterer, normalize

from mvplatform_kernel.blend import Blend
from mvplatform_kernel.families.kernel_sum import most_likely
from mvplatform_kernel.families.lasso import lasso_path
from mvplatform_kernel.kernel import Choice, Kernel
from mvplatform_kernel.rows import on_device
from mvplatform_kernel.solvers import Exact, Landmark
from mvplatform_kernel.spectral import neighbour_graph, shared_components, spectral_embedding
from mvplatform_kernel.targets import Targets

RNG = np.random.default_rng(0)
X, NEW, Y = RNG.normal(1, 1, (30, 5)), RNG.normal(1, 1, (7, 5)), RNG.normal(size=(30, 3))
GROUPS = [np.arange(30), RNG.integers(14, size=30), RNG.permutation(list("a" * 22 + "bbbbbccd"))]


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("scaling", ["standard", "cosine", "tfidf", "whitened"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_kernel_is_a_centred_gaussian_on_the_mapped_features(scaling, form):
    x = np.vstack([X, NEW]).astype(np.float32)
    x[np.abs(x) < 0.8] = 0
    x[:, 0] += 1000 * (scaling == "standard")
    u = np.sign(x) * np.abs(x.astype(float)) ** 0.5
    u = TfidfTransformer().fit(u[:30]).transform(u).toarray() if scaling == "tfidf" else u
    u = normalize(u) if scaling == "cosine" else u
    u -= u[:30].mean(0)
    _, strengths, axes = np.linalg.svd(u[:30])
    z = {
        "standard": u / u[:30].std(0),
        "whitened": normalize(u @ axes.T / np.sqrt(strengths)),
    }.get(scaling, normalize(u))
    distances = cdist(z, z[:30], "sqeuclidean")
    plain = np.exp(-distances / (0.7 * distances[:30].mean()))
    expected = KernelCenterer().fit(plain[:30]).transform(plain)

    kernel = Kernel()
    close(kernel.fit(on_device(form(x[:30]), "cpu"), Choice(0.5, scaling, 0.7)), expected[:30])
    close(kernel(x[30:]), expected[30:])
    close(kernel(sparse.csr_array(np.tile(x, (8, 1))))[-7:], expected[30:])


@pytest.mark.parametrize("groups", GROUPS)
def test_held_out_scores_equal_a_refit_without_each_group(groups):
    gram = Kernel().fit(tensor(X), Choice()).numpy()
    expected = np.zeros_like(Y)
    for group in np.unique(groups):
        own, rest = groups == group, groups != group
        centring = KernelCenterer().fit(among := gram[rest][:, rest])
        weights = np.linalg.solve(centring.transform(among) + 0.3 * np.eye(rest.sum()), Y[rest])
        expected[own] = centring.transform(gram[own][:, rest]) @ weights
    close(Exact(tensor(gram), 0.3, groups).held_out(tensor(Y)), expected)


@pytest.mark.parametrize("groups", GROUPS)
def test_landmarks_give_ridge_regression_on_the_nystrom_kernel(groups):
    kernel = Kernel()
    gram, cross = kernel.fit(tensor(X[:10]), Choice()), kernel(tensor(X))
    c = cross.double().numpy()
    nystrom = c @ np.linalg.pinv(gram.double().numpy(), 1e-5) @ c.T

    def refit(rest):
        among = nystrom[rest][:, rest] + 0.3 * np.eye(rest.sum())
        return nystrom[:, rest] @ np.linalg.solve(among, Y[rest])

    solver = Landmark(gram, cross.split(8), 30, 0.3, groups)
    close(cross @ solver.coefficients(tensor(Y)), refit(np.ones(30, bool)))
    expected = [refit(groups != group)[row] for row, group in enumerate(groups)]
    close(solver.held_out(tensor(Y)), expected)


@pytest.mark.parametrize("groups", GROUPS[:2])
def test_a_whole_weight_equals_that_many_copies(groups):
    kernel, weights = Kernel(), np.arange(30) % 3 + 1
    gram, rows = kernel.fit(tensor(X), Choice()), np.arange(30).repeat(weights)
    few = Kernel()
    among, cross = few.fit(tensor(X[:10]), Choice()), few(tensor(X))
    pairs = [
        (Exact(gram, 0.3, groups, tensor(weights)), Exact(gram[rows][:, rows], 0.3, groups[rows])),
        (
            Landmark(among, [cross], 30, 0.3, groups, tensor(weights)),
            Landmark(among, [cross[rows]], len(rows), 0.3, groups[rows]),
        ),
    ]
    for weighted, copied in pairs:
        for result in ("held_out", "fitted"):
            close(
                getattr(weighted, result)(tensor(Y))[rows], getattr(copied, result)(tensor(Y[rows]))
            )
        close(weighted.intercept(tensor(Y)), copied.intercept(tensor(Y[rows])))


def test_the_lasso_reaches_that_of_scikit_learn():
    x, y = X - X.mean(0), Y - Y.mean(0)
    matches = x.T @ y / 30
    expected = MultiTaskLasso(0.6 * np.linalg.norm(matches, axis=1).max(), tol=1e-8).fit(x, y)
    found = lasso_path(torch.tensor(x.T @ x / 30), torch.tensor(matches), [0.6], 500)
    close(found[0], expected.coef_.T)


def test_the_likelihood_recovers_the_kernel_weights_that_made_the_targets():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(3, 60, 5))
    parts = factors @ factors.transpose(0, 2, 1) / 5
    y = rng.multivariate_normal(np.zeros(60), 3 * parts[0] + parts[1] + 0.5 * np.eye(60), 300).T
    weights, ridge = most_likely(tensor(parts), Targets.of(tensor(y), None))
    np.testing.assert_allclose(weights / ridge, [6, 2, 0], rtol=0.15, atol=0.05)


def test_completion_reaches_each_labels_own_solve_over_its_known_rows():
    known = np.random.default_rng(1).random(Y.shape) < [0.3, 0.6, 1.0]
    share = known.mean(0)
    gram = Kernel().fit(tensor(X), Choice())
    solver = Exact(gram, 0.5)
    targets = Targets(tensor(Y * known / share), tensor(known), tensor(share), torch.ones(30))
    fitted = gram @ solver.coefficients(targets.completed(solver, 300))
    for label, rows in enumerate(known.T):
        among = gram.numpy()[np.ix_(rows, rows)] + 0.5 * share[label] * np.eye(rows.sum())
        close(fitted[:, label], gram.numpy()[:, rows] @ np.linalg.solve(among, Y[rows, label]))


def test_the_blend_recovers_the_weights_that_made_the_targets():
    rng = np.random.default_rng(2)
    present = rng.random((4000, 3)) < 0.6
    scores = rng.normal(size=(4000, 3, 4)) * present[..., None]
    weights = present * [2.0, 0.5, 0.0]
    targets = 1.5 * (weights[..., None] * scores).sum(1) / (1 + weights.sum(1, keepdims=True))
    blend = Blend()
    blended = blend.fit(
        tensor(scores),
        tensor(present),
        Targets.of(tensor(targets), None)._replace(values=tensor(targets)),
    )
    np.testing.assert_allclose(blended, targets, atol=0.05)
    np.testing.assert_allclose(blend.weights, [2.0, 0.5, 0.0], atol=0.05)


def test_shared_components_solve_the_regularised_eigenproblem():
    views = [X - X.mean(0), Y - Y.mean(0)]
    views = [view @ np.linalg.svd(view)[2].T for view in views]
    joined = np.hstack(views)
    within = linalg.block_diag(*(view.T @ view for view in views))
    ridge = np.concatenate([np.full(v.shape[1], 0.1 * np.square(v).sum()) for v in views])
    values, vectors = linalg.eigh(joined.T @ joined - within, within + np.diag(ridge))
    expected = joined @ vectors[:, -2:] * np.sqrt(values[-2:])
    (found,) = shared_components([tensor(view) for view in views], [0.1], 2)
    close(found @ found.T, expected @ expected.T)


def test_the_spectral_embedding_spans_the_leading_eigenvectors_and_skips_absent_rows():
    points = X - X.mean(0)
    cosines = normalize(points) @ normalize(points).T - 2 * np.eye(30)
    links = np.where(cosines >= np.sort(cosines)[:, [-4]], cosines.clip(0), 0)
    graph = links + links.T
    expected = np.linalg.eigh(graph / np.sqrt(np.outer(graph.sum(1), graph.sum(1))))[1][:, -3:]

    found = spectral_embedding(neighbour_graph(tensor(np.vstack([points, np.zeros(5)])), 4), 31, 3)
    close(found[:30] @ found[:30].T, normalize(expected) @ normalize(expected).T)
    assert not found[30].any()
