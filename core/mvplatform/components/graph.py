"""The base class of the `graph_builders` kind, and the operators that builders return."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from torch import Tensor

from mvplatform.components.base import Component
from mvplatform.components.sparse import SparseProduct, in_turn


class Attachment(NamedTuple):
    """The affinities of Q new vertices to the m fitted ones: shared @ factors[1] + direct."""

    shared: sparse.csr_array
    """(Q, e): through the fitted hyperedges that they join."""
    direct: sparse.csr_array
    """(Q, m)."""
    own: np.ndarray
    """(Q,): their affinities to themselves."""

    @property
    def degree(self) -> np.ndarray:
        return self.shared.sum(1) + self.direct.sum(1) + self.own


class Graph:
    """A random walk on m vertices, with symmetric affinities A = I + (L + L') / 2.

    `links` is L, (m, m): row i marks the neighbours of i. A is held as a product of sparse
    `factors`, so that graphs and hypergraphs are interchangeable and neither is ever dense.
    """

    def __init__(self, links: sparse.sparray) -> None:
        self.links = sparse.csr_array(links, dtype=np.float64)

    @cached_property
    def factors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """(m, e) and (e, m), whose product is A."""
        identity = sparse.eye_array(self.links.shape[0], format="csr")
        return sparse.csr_array(identity + (self.links + self.links.T) / 2), identity

    def attach(self, links: sparse.csr_array) -> Attachment:
        """How new vertices with these (Q, m) links join, while the fitted ones stay as they are."""
        return Attachment(sparse.csr_array(links.shape), links, np.ones(links.shape[0]))

    @cached_property
    def degree(self) -> np.ndarray:
        """d = A 1."""
        left, right = self.factors
        return left @ right.sum(1)

    @property
    def stationary(self) -> np.ndarray:
        """pi = d / sum(d)."""
        return self.degree * reciprocal(self.degree.sum())

    def propagate(self, x: Tensor) -> Tensor:
        """One step of the walk: P x = diag(d)^-1 A x, for x of shape (m, h)."""
        return in_turn(x, *self._walk)

    @cached_property
    def _walk(self) -> tuple[SparseProduct, SparseProduct]:
        left, right = self.factors
        return SparseProduct(right), SparseProduct(left * reciprocal(self.degree)[:, None])


class Hypergraph(Graph):
    """The walk of Zhou, Huang and Schoelkopf (2006): A = H De^-1 H'.

    `links` is H', (e, m): row i weighs the members of hyperedge i. To attach new vertices,
    hyperedge i must be the one that vertex i spawned.
    """

    @cached_property
    def factors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        means = self.links * reciprocal(self.links.sum(1))[:, None]
        return sparse.csr_array(self.links.T), sparse.csr_array(means)

    def attach(self, links: sparse.csr_array) -> Attachment:
        """A new vertex joins the hyperedges of its neighbours, and spawns one with them."""
        sizes, shared, own = self.links.sum(1)[links.indices], links.copy(), links.copy()
        shared.data = links.data * sizes / (sizes + links.data)
        own.data -= shared.data
        spawned = 1 / (links.sum(1) + 1)
        return Attachment(shared, sparse.csr_array(links * spawned[:, None]), own.sum(1) + spawned)


class GraphBuilder(Component, ABC):
    """A rule that links samples by their features in one view."""

    kind = "graph_builders"
    operator: ClassVar[type[Graph]] = Graph

    @abstractmethod
    def link(self, points: Tensor, queries: Tensor | None = None) -> sparse.csr_array:
        """(Q, m): the neighbours of each query among the m points.

        Without queries, the neighbours of each point among the others.
        """

    def build(self, points: Tensor) -> Graph:
        links = self.link(points)
        if issubclass(self.operator, Hypergraph):
            links = links + sparse.eye_array(len(points))
        return self.operator(links)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 where they are 0: an isolated vertex or an empty hyperedge."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)
