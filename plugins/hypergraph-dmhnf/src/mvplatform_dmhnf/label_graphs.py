"""The two hypergraphs on the training labels. A row with no known positive is in neither."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from torch import Tensor

from mvplatform import Hypergraph
from mvplatform.nn import links_to, nearest


class LabelGraph(NamedTuple):
    walk: Hypergraph
    support: Tensor
    """(m, n): how strongly a row's other labels suggest this one. The entry itself has no part."""


def label_hypergraph(labels: Tensor, known: Tensor) -> LabelGraph:
    """H_l = Y: one hyperedge for each label.

    The support for label j is its rate among the other members of the row's other hyperedges.
    """
    together, asked = labels.T @ labels, labels.T @ known
    base = (labels.sum(0) + 0.5) / (known.sum(0) + 1)

    def rate(own_label: int, own_known: int) -> Tensor:
        shrunk = ((together - own_label).clamp_min(0) + 2 * base) / (
            (asked - own_known).clamp_min(0) + 2
        )
        return labels @ (shrunk / base + 0.1).log().fill_diagonal_(0)

    lift = labels * rate(1, 1) + (known - labels) * rate(0, 1) + (1 - known) * rate(0, 0)
    members = sparse.csr_array(labels.T.cpu().numpy())
    return LabelGraph(Hypergraph(members), lift / _others(labels).sqrt())


def semantic_hypergraph(
    labels: Tensor, vectors: Tensor, k: int, rng: np.random.Generator
) -> LabelGraph:
    """H_c: each row spawns a hyperedge with the k rows whose label sets are closest in meaning.

    Two sets are as close as the mean cosine between their labels' vectors, and ties fall in a
    random order. The support for label j is that closeness between j and the row's other labels.
    """
    rows = rng.permutation(np.flatnonzero(labels.any(1).cpu().numpy()))
    meanings = (labels @ vectors / labels.sum(1, keepdim=True).clamp_min(1))[rows]
    edges = (links_to(nearest(meanings, k)[1], len(rows)) + sparse.eye_array(len(rows))).tocoo()
    members = sparse.coo_array((edges.data, (edges.row, rows[edges.col])), (len(rows), len(labels)))
    cosines = vectors @ vectors.T
    closeness = labels @ (cosines - cosines.mean()).fill_diagonal_(0)
    return LabelGraph(Hypergraph(members), closeness / _others(labels).sqrt())


def _others(labels: Tensor) -> Tensor:
    return (labels.sum(1, keepdim=True) - labels).clamp_min(1)
