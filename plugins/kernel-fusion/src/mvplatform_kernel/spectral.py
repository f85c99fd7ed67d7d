"""Embeddings in which clusters stand apart: from what views share, and from neighbour graphs."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform.nn import nearest
from mvplatform_kernel.kernel import TINY

POWER_ITERATIONS = 40


def principal_components(gram: Tensor, dims: int) -> Tensor:
    """(n, at most dims): the leading coordinates of a centred kernel matrix."""
    vectors, values, _ = torch.svd_lowrank(gram, min(dims, len(gram)))
    return vectors * values.sqrt()


def shared_components(views: Sequence[Tensor], shrinkage: float, dims: int) -> Tensor:
    """(n, at most dims): canonical correlation analysis of any number of incomplete views.

    Each view is (n, r) principal components, zero in the rows that lack it. They are whitened,
    with `shrinkage` times their total variance added to each. The result follows the leading
    eigenvectors of their products across views, each scaled by the root of its eigenvalue.
    """
    variances = [view.square().sum(0) for view in views]
    whitened = [
        view * (variance + shrinkage * variance.sum() + TINY).rsqrt()
        for view, variance in zip(views, variances, strict=True)
    ]
    joined = torch.cat(whitened, 1)
    across = joined.T @ joined - torch.block_diag(*(view.T @ view for view in whitened))
    values, vectors = torch.linalg.eigh(across)
    return joined @ (vectors[:, -dims:] * values[-dims:].clamp(min=0).sqrt())


def neighbour_graph(points: Tensor, neighbours: int) -> Tensor:
    """Sparse (n, n): A + A', where A holds each row's positive cosines with its nearest rows.

    Rows of zeros, which lack the view, are left out.
    """
    rows = points.any(1).nonzero()[:, 0]
    cosines, found = nearest(functional.normalize(points[rows]), neighbours)
    edges = torch.stack([rows.repeat_interleave(found.shape[1]), rows[found.flatten()]])
    links = _sparse(edges, cosines.flatten().clamp(min=0), len(points))
    return links + links.T


def spectral_embedding(graph: Tensor, dims: int) -> Tensor:
    """(n, dims): the leading eigenvectors of D^-1/2 graph D^-1/2, with linked rows of length 1."""
    rows, graph = len(graph), graph.coalesce()
    degrees = graph @ torch.ones(rows, 1, device=graph.device)
    scale = degrees[:, 0].clamp(min=TINY).rsqrt()
    walk = _sparse(graph.indices(), graph.values() * scale[graph.indices()].prod(0), rows)
    # Adding the identity makes the leading eigenvectors the leading singular vectors. A block
    # method finds them all even where the graph falls apart, and eigenvalues repeat.
    loops = torch.arange(rows, device=graph.device).expand(2, -1)
    shifted = (walk + _sparse(loops, torch.ones_like(scale), rows)).coalesce()
    vectors = torch.svd_lowrank(shifted, min(2 * dims + 10, rows), POWER_ITERATIONS)[0]
    return functional.normalize(vectors[:, :dims]) * (degrees > 0)


def _sparse(edges: Tensor, weights: Tensor, rows: int) -> Tensor:
    return torch.sparse_coo_tensor(edges, weights, (rows, rows), check_invariants=False)
