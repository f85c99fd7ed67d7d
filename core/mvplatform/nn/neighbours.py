"""Nearest neighbours by inner product, in memory that grows linearly."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mvplatform.data.reuse import reused

_BLOCK_CELLS = {"cpu": 1 << 22, "cuda": 1 << 27}


def unit_centred(points: Tensor, queries: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
    """Both less the mean of the points and of unit length, so that a product is a cosine."""
    mean = points.mean(0)
    unit = functional.normalize(points - mean)
    return unit, None if queries is None else functional.normalize(queries - mean)


def nearest(points: Tensor, k: int, queries: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The k largest products of each query with the (m, d) points, and their (Q, k) positions.

    Without queries, each point is matched with the others. k is lowered to what there is.
    """
    if queries is None and points.is_cpu:
        return reused(("nearest", k, points.detach().numpy()), lambda: _search(points, k, None))
    return _search(points, k, queries)


def _search(points: Tensor, k: int, queries: Tensor | None) -> tuple[Tensor, Tensor]:
    among_themselves = queries is None
    queries = points if queries is None else queries
    k = max(0, min(k, len(points) - among_themselves))
    step = max(1, _BLOCK_CELLS.get(points.device.type, 1 << 22) // max(1, len(points)))
    found = []
    for number, block in enumerate(queries.split(step)):
        products = block @ points.T
        if among_themselves:
            products.diagonal(number * step).fill_(-torch.inf)
        found.append(products.topk(k))
    return torch.cat([top.values for top in found]), torch.cat([top.indices for top in found])


def links_to(neighbours: Tensor, points: int, weights: Tensor | None = None) -> sparse.csr_array:
    """(Q, points): each query's (Q, k) neighbours as a sparse matrix, less those of weight 0."""
    queries, k = neighbours.shape
    values = np.ones(queries * k) if weights is None else weights.double().cpu().numpy().ravel()
    structure = (values, neighbours.cpu().numpy().flatten(), np.arange(queries + 1) * k)
    links = sparse.csr_array(structure, shape=(queries, points), copy=True)
    links.eliminate_zeros()
    return links
