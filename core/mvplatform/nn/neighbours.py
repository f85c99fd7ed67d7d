"""Nearest neighbours by inner product, in memory that grows linearly."""

import sys

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mvplatform.data.cache import cached

MAX_EXACT_POINTS = 20_000
_POINTS_PER_CELL = 128
_CELLS_SEARCHED = 24
_BLOCK_CELLS = {"cpu": 1 << 22, "cuda": 1 << 27}


def unit_centred(points: Tensor, queries: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
    """Centre both on the points' mean and scale rows to length 1, so that products are cosines.

    With one or two features a direction says too little, so a constant feature is added.
    """
    mean = points.mean(0)
    size = (points - mean).square().mean().sqrt() if len(mean) < 3 else None

    def unit(x: Tensor) -> Tensor:
        x = x - mean
        return functional.normalize(
            x if size is None else torch.cat([x, size.expand(len(x), 1)], 1)
        )

    return unit(points), None if queries is None else unit(queries)


def nearest(points: Tensor, k: int, queries: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The k largest products of each query with the (m, d) points, and their (Q, k) positions.

    Without queries, each point is matched with the others. k is lowered to what there is. On the
    CPU the search is approximate above 20,000 points, except on macOS.
    """
    k = max(0, min(k, len(points) - (queries is None)))
    # On macOS, Faiss and torch each bring an OpenMP runtime, and two of them abort the process.
    has_index = points.is_cpu and sys.platform != "darwin"
    search = _approximate if has_index and len(points) > MAX_EXACT_POINTS else _exact
    if queries is None and points.is_cpu:
        return cached(("nearest", k, points.detach().numpy()), lambda: search(points, k, None))
    return search(points, k, queries)


def _exact(points: Tensor, k: int, queries: Tensor | None) -> tuple[Tensor, Tensor]:
    step = max(1, _BLOCK_CELLS.get(points.device.type, 1 << 22) // max(1, len(points)))
    asked = points if queries is None else queries
    # Small results kept between the large blocks would stop the heap from reusing those.
    values = points.new_empty(len(asked), k)
    positions = torch.empty_like(values, dtype=torch.int64)
    for start in range(0, len(asked), step):
        rows = slice(start, start + step)
        products = asked[rows] @ points.T
        if queries is None:
            products.diagonal(start).fill_(-torch.inf)
        values[rows], positions[rows] = products.topk(k)
    return values, positions


def _approximate(points: Tensor, k: int, queries: Tensor | None) -> tuple[Tensor, Tensor]:
    """An inverted file: a query is compared with the points of its most promising cells."""
    import faiss

    asked = points if queries is None else queries
    stored = points.detach().float().numpy()
    cells = len(points) // _POINTS_PER_CELL
    centres = faiss.IndexFlatIP(points.shape[1])
    index = faiss.IndexIVFFlat(centres, centres.d, cells, faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid, index.cp.niter, index.nprobe = 40, 5, _CELLS_SEARCHED
    index.train(stored)
    index.add(stored)
    found = index.search(asked.detach().float().numpy(), k + 1)
    products, positions = (torch.from_numpy(array) for array in found)
    # Small cells can hold too few points; such a query is answered exactly.
    if (short := positions[:, -1] < 0).any():
        products[short], positions[short] = _exact(points.float(), k + 1, asked[short].float())
    if queries is None:
        products[positions == torch.arange(len(points))[:, None]] = -torch.inf
    best = products.topk(k)
    return best.values.to(points.dtype), positions.gather(1, best.indices)


def links_to(neighbours: Tensor, points: int, weights: Tensor | None = None) -> sparse.csr_array:
    """Turn (Q, k) neighbour positions into a sparse (Q, points) matrix with these weights."""
    queries, k = neighbours.shape
    values = np.ones(queries * k) if weights is None else weights.double().cpu().numpy().ravel()
    structure = (values, neighbours.cpu().numpy().flatten(), np.arange(queries + 1) * k)
    links = sparse.csr_array(structure, shape=(queries, points), copy=True)
    links.eliminate_zeros()
    return links
