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
    r"""A random walk on a graph of m vertices.

    `links` is an (m, m) matrix $L$, whose row i marks the neighbours of vertex i. The affinities
    are $A = I + (L + L^\top) / 2$. They are held as a product of sparse `factors`, so that graphs
    and hypergraphs are interchangeable and neither is ever dense.
    """

    def __init__(self, links: sparse.sparray) -> None:
        self.links = sparse.csr_array(links, dtype=np.float64)

    @cached_property
    def factors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two sparse matrices of shapes (m, e) and (e, m), whose product is the affinity matrix."""
        identity = sparse.eye_array(self.links.shape[0], format="csr")
        return sparse.csr_array(identity + (self.links + self.links.T) / 2), identity

    def attach(self, links: sparse.csr_array) -> Attachment:
        """Join new vertices with these (Q, m) links, leaving the fitted vertices as they are."""
        return Attachment(sparse.csr_array(links.shape), links, np.ones(links.shape[0]))

    @cached_property
    def degree(self) -> np.ndarray:
        """(m,): each vertex's degree, which is the sum of its affinities."""
        left, right = self.factors
        return left @ right.sum(1)

    @property
    def stationary(self) -> np.ndarray:
        """(m,): the walk's stationary distribution, which is proportional to the degrees."""
        return self.degree * reciprocal(self.degree.sum())

    def propagate(self, x: Tensor) -> Tensor:
        """Take one step of the walk: each row of the (m, h) input becomes its neighbours' mean."""
        return in_turn(x, *self._walk)

    @cached_property
    def _walk(self) -> tuple[SparseProduct, SparseProduct]:
        left, right = self.factors
        return SparseProduct(right), SparseProduct(left * reciprocal(self.degree)[:, None])


class Hypergraph(Graph):
    r"""The random walk on a hypergraph of Zhou, Huang and Schoelkopf (2006).

    `links` is the (e, m) matrix $H^\top$, whose row i weighs the members of hyperedge i. With the
    hyperedges' sizes in $D_e$, the affinities are $A = H D_e^{-1} H^\top$. To attach new vertices,
    hyperedge i must be the one that was built around vertex i.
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
    """The base class of graph builders, which link samples by their features in one view."""

    kind = "graph_builders"
    operator: ClassVar[type[Graph]] = Graph
    """`Graph` or `Hypergraph`: how the links are turned into a random walk."""

    @abstractmethod
    def link(self, points: Tensor, queries: Tensor | None = None) -> sparse.csr_array:
        """Return a sparse (Q, m) matrix of each query's neighbours among the m points.

        Without queries, it holds the neighbours of each point among the other points.
        """

    def build(self, points: Tensor) -> Graph:
        """Link the (m, features) points, and return the random walk on them."""
        links = self.link(points)
        if issubclass(self.operator, Hypergraph):
            links = links + sparse.eye_array(len(points))
        return self.operator(links)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 divided by each value, and 0 where the value is 0, as for an isolated vertex."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)
