"""The two hypergraphs on the training labels. A row with no known positive is in neither."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mvplatform import Hypergraph
from mvplatform.nn import links_to, nearest

_FOLDS = 8


class LabelGraph(NamedTuple):
    walk: Hypergraph
    support: Tensor
    """(m, n): how strongly a row's other labels suggest this one, judged without that row."""


def label_hypergraph(labels: Tensor, known: Tensor) -> LabelGraph:
    """H_l = Y: one hyperedge for each label.

    Label a supports label j as far as j is more common in a's hyperedge than elsewhere.
    """

    def lift(rows: Tensor) -> Tensor:
        given, asked = labels[rows], known[rows]
        base = (given.sum(0) + 0.5) / (asked.sum(0) + 1)
        rate = (given.T @ given + 2 * base) / (given.T @ asked + 2)
        return ((rate / base + 0.1) / 1.1).log()

    return LabelGraph(Hypergraph(sparse.csr_array(labels.T.cpu().numpy())), _support(labels, lift))


def semantic_hypergraph(
    labels: Tensor, embed: Callable[[Tensor], Tensor], k: int, rng: np.random.Generator
) -> LabelGraph:
    """H_c: each row spawns a hyperedge with the k rows whose label sets are closest in meaning.

    `embed` gives the labels' unit vectors, and may learn them from the label rows that it is shown.
    Two sets are as close as the mean cosine between their labels; ties fall in a random order.
    """

    def closeness(rows: Tensor) -> Tensor:
        vectors = embed(labels[rows])
        cosines = vectors @ vectors.T
        return cosines - cosines.mean()

    rows = torch.from_numpy(rng.permutation(np.flatnonzero(labels.any(1).cpu().numpy())))
    meanings = (labels @ embed(labels) / labels.sum(1, keepdim=True).clamp_min(1))[rows]
    edges = (links_to(nearest(meanings, k)[1], len(rows)) + sparse.eye_array(len(rows))).tocoo()
    members = sparse.coo_array((edges.data, (edges.row, rows[edges.col])), (len(rows), len(labels)))
    return LabelGraph(Hypergraph(members), _support(labels, closeness))


def _support(labels: Tensor, affinity: Callable[[Tensor], Tensor]) -> Tensor:
    """Each row's other labels, through (n, n) affinities that were learned from the other folds."""
    fold = torch.arange(len(labels), device=labels.device) % _FOLDS
    support = torch.empty_like(labels)
    for number in range(_FOLDS):
        support[fold == number] = labels[fold == number] @ affinity(fold != number).fill_diagonal_(
            0
        )
    support /= (labels.sum(1, keepdim=True) - labels).clamp_min(1).sqrt()
    return support - support.mean(0)
