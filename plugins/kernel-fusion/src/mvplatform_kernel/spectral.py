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


def links(points: Tensor, neighbours: int) -> Tensor:
    """(2, edges): each row with its nearest ones by cosine, among the rows that are not zero."""
    rows = points.any(1).nonzero()[:, 0]
    _, found = nearest(functional.normalize(points[rows]), neighbours)
    return torch.stack([rows.repeat_interleave(found.shape[1]), rows[found.flatten()]])


def spectral_embedding(edges: Tensor, rows: int, dims: int) -> Tensor:
    """(rows, dims): the leading eigenvectors of D^-1/2 (A + A') D^-1/2, with unit rows."""
    edges = torch.cat([edges, edges.flip(0)], 1)
    scale = torch.bincount(edges[0], minlength=rows).rsqrt()
    loops = torch.arange(rows, device=edges.device).expand(2, -1)
    # Adding the identity makes the leading eigenvectors the leading singular vectors. A block
    # method finds them all even where the graph falls apart, and eigenvalues repeat.
    weights = torch.cat([scale[edges].prod(0), torch.ones_like(scale)])
    index = torch.cat([edges, loops], 1)
    graph = torch.sparse_coo_tensor(index, weights, (rows, rows), check_invariants=False)
    vectors = torch.svd_lowrank(graph.coalesce(), min(2 * dims + 10, rows), POWER_ITERATIONS)[0]
    return functional.normalize(vectors[:, :dims]) * scale.isfinite()[:, None]
