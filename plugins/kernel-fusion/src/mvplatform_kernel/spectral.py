"""Embeddings in which clusters stand apart: from what views share, and from neighbour graphs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform.nn import nearest
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.rows import SparseRows

WALK_STEPS = 80
STEPS_PER_QR = 8
SMOOTHING_STEPS = 4


class Links(NamedTuple):
    """A graph as its (2, links) ends and their weights. A link may occur several times."""

    ends: Tensor
    weights: Tensor


def principal_components(gram: Tensor, dims: int) -> Tensor:
    """(n, at most dims): the leading coordinates of a centred kernel matrix."""
    vectors, values, _ = torch.svd_lowrank(gram, min(dims, len(gram)))
    return vectors * values.sqrt()


def leading_axes(points: Tensor, dims: int) -> Tensor:
    """(n, at most dims): the principal components of points."""
    vectors, values, _ = torch.svd_lowrank(
        points - points.mean(0), min(dims + 10, *points.shape), 4
    )
    return (vectors * values)[:, :dims]


def shared_components(
    views: Sequence[Tensor], shrinkages: Sequence[float], dims: int
) -> Iterator[Tensor]:
    """(n, at most dims) for each shrinkage: canonical correlation analysis of incomplete views.

    Each view is (n, r) principal components, zero in the rows that lack it. They are whitened,
    with `shrinkage` times their total variance added to each. The result follows the leading
    eigenvectors of their products across views, each scaled by the root of its eigenvalue.
    """
    joined, variances = torch.cat(list(views), 1), [view.square().sum(0) for view in views]
    across = joined.T @ joined - torch.block_diag(*(view.T @ view for view in views))
    for shrinkage in shrinkages:
        scale = torch.cat([(one + shrinkage * one.sum() + TINY).rsqrt() for one in variances])
        values, vectors = torch.linalg.eigh(scale[:, None] * across * scale)
        yield joined @ (scale[:, None] * vectors[:, -dims:] * values[-dims:].clamp(min=0).sqrt())


def neighbour_graph(points: Tensor, neighbours: int) -> Links:
    """A + A', where A holds each row's positive cosines with its nearest rows.

    Rows of zeros, which lack the view, are left out.
    """
    rows = points.any(1).nonzero()[:, 0]
    return linked(rows, *nearest(functional.normalize(points[rows]), neighbours))


def linked(rows: Tensor, cosines: Tensor, found: Tensor) -> Links:
    """From the (rows, k) positions of each row's neighbours among these rows."""
    ends = torch.stack([rows.repeat_interleave(found.shape[1]), rows[found.flatten()]])
    return Links(torch.cat([ends, ends.flip(0)], 1), cosines.flatten().clamp(min=0).repeat(2))


def graph_sum(graphs: Sequence[Links]) -> Links:
    return Links(*(torch.cat(parts, -1) for parts in zip(*graphs, strict=True)))


def smoothed(points: Tensor, graph: Links) -> Tensor:
    """The points after a few steps halfway towards the mean of their neighbours."""
    links = SparseRows.of(graph.ends[0], graph.ends[1], graph.weights, (len(points),) * 2)
    degrees = (links @ torch.ones_like(points[:, :1])).clamp(min=TINY)
    for _ in range(SMOOTHING_STEPS):
        points = (points + links @ points / degrees) / 2
    return points


def spectral_embedding(graph: Links, rows: int, dims: int) -> Tensor:
    """(n, dims): the leading eigenvectors, with linked rows of length 1."""
    return functional.normalize(spectrum(graph, rows, dims)[1])


def spectrum(graph: Links, rows: int, dims: int) -> tuple[Tensor, Tensor]:
    """The leading eigenvalues and (n, dims) eigenvectors of D^-1/2 graph D^-1/2."""
    links = SparseRows.of(graph.ends[0], graph.ends[1], graph.weights, (rows, rows))
    degrees = links @ graph.weights.new_ones(rows, 1)
    scale = torch.where(degrees > 0, degrees.rsqrt(), 0)

    def walk(x: Tensor) -> Tensor:
        """Adding the identity makes the leading eigenvalues the largest in size."""
        return x + scale * (links @ (scale * x))

    # A block method finds them all even where the graph falls apart, and eigenvalues repeat.
    basis = torch.randn(rows, min(2 * dims + 10, rows), device=degrees.device)
    for step in range(1, WALK_STEPS + 1):
        basis = walk(basis) if step % STEPS_PER_QR else torch.linalg.qr(walk(basis))[0]
    values, vectors = torch.linalg.eigh(basis.T @ walk(basis))
    return values.flip(0)[:dims] - 1, basis @ vectors.flip(1)[:, :dims] * (degrees > 0)
