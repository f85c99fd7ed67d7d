"""One graph per view, and smoothing on the mixture of their random walks."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mvplatform.components.batch import Batch
from mvplatform.components.graph import Attachment, Graph, GraphBuilder, reciprocal
from mvplatform.components.part import Fitting, Part
from mvplatform.components.sparse import SparseProduct, in_turn

Weighting = Callable[[np.ndarray], np.ndarray]
"""From the (views, m) stationary distributions to (views,) weights that sum to 1."""


class ViewGraph(Part):
    """The graph of one view's observed rows. It is saved with the points it was built on."""

    points: Tensor
    rows: Tensor
    edges: Tensor
    strengths: Tensor

    def __init__(self, builder: GraphBuilder, view: int) -> None:
        super().__init__()
        self.builder, self.view = builder, view

    def prepare(self, fitting: Fitting) -> None:
        points = fitting.data.views[self.view]
        links = self.builder.build(points).links.tocoo()
        edges, strengths = torch.tensor(np.stack(links.coords)), torch.tensor(links.data)
        self.keep(points=points, rows=fitting.data.positions[self.view])
        self.keep(edges=edges.to(points.device), strengths=strengths.to(points.device))

    @cached_property
    def graph(self) -> Graph:
        entries = (self.strengths.cpu().numpy(), tuple(self.edges.cpu().numpy()))
        return self.builder.operator(sparse.coo_array(entries, shape=(len(self.points),) * 2))

    def attach(self, batch: Batch) -> Attachment:
        if self not in batch.memo:
            links = self.builder.link(self.points, batch.views[self.view])
            batch.memo[self] = self.graph.attach(links)
        return batch.memo[self]


class ViewGraphs(Part):
    """A graph for each view, built on the fitted rows that have it."""

    full_batch = True

    def __init__(self, builder: GraphBuilder, views: int) -> None:
        super().__init__()
        self.graphs = [ViewGraph(builder, view) for view in range(views)]
        self.held = torch.nn.ModuleList(self.graphs)

    def layer(
        self, retain: float, views: int | None = None, weighting: Weighting | None = None
    ) -> "GraphLayer":
        """Make a smoothing layer on the first `views` graphs, by default of equal weight."""
        return GraphLayer(self.graphs[:views], retain, weighting)


class _Mixture(NamedTuple):
    shares: np.ndarray
    """alpha_r / vol_r."""
    scale: np.ndarray
    """pi^-1/2."""
    gather: SparseProduct
    spread: SparseProduct


class GraphLayer(Part):
    r"""Smooths embeddings on a mixture of the views' graphs. `ViewGraphs.layer` makes one.

    It maps $U$ to $\rho U + (1 - \rho) S U$, where $\rho$ is `retain` and $S$ is the Markov mixture
    of Zhou and Burges (2007). For graphs with affinities $A_r$, stationary distributions $\pi_r$
    and weights $\alpha_r$,

    $$
    \pi = \sum_r \alpha_r \pi_r, \qquad
    S = \Pi^{-1/2} \left( \sum_r \frac{\alpha_r A_r}{\text{vol}_r} \right) \Pi^{-1/2}.
    $$

    A row walks only in the views that it has. A new row is one more vertex, joined to the frozen
    fitted rows, so its result does not depend on its batch.
    """

    full_batch = True
    fitted_input: Tensor
    weights: Tensor

    def __init__(self, graphs: list[ViewGraph], retain: float, weighting: Weighting | None) -> None:
        super().__init__()
        self.graphs, self.retain, self.weighting = graphs, retain, weighting

    def settle(self, fitting: Fitting) -> None:
        fitting.outputs()

    def hold(self, values: Tensor) -> None:
        """Give the fitted rows these (m, h) values, to be smoothed onto new rows."""
        self.keep(fitted_input=values)

    def spread(self, batch: Batch) -> Tensor:
        """(B, h): the held values, smoothed onto a batch. New rows bring none of their own."""
        held = self.fitted_input
        return self(held if batch.fitted else held.new_zeros(len(batch), held.shape[1]), batch)

    def forward(self, u: Tensor, batch: Batch) -> Tensor:
        if not batch.fitted:
            shared, direct, own = self._attached(batch)
            flow = in_turn(self.fitted_input, self._mixture.gather, shared) + direct(
                self.fitted_input
            )
            return torch.lerp(flow + own * u, u, self.retain)
        if not self.training or not hasattr(self, "fitted_input"):
            self.hold(u)
        return torch.lerp(in_turn(u, self._mixture.gather, self._mixture.spread), u, self.retain)

    def diagnostics(self) -> dict[str, Tensor]:
        return {"walk_weights": self.weights}

    @cached_property
    def _lifts(self) -> list[sparse.csr_array]:
        size = len(self.fitted_input)
        return [_lift(view.rows.cpu().numpy(), size) for view in self.graphs]

    @cached_property
    def _mixture(self) -> _Mixture:
        pairs = list(zip(self._lifts, (view.graph for view in self.graphs), strict=True))
        stationary = np.stack([lift @ graph.stationary for lift, graph in pairs])
        equal = np.full(len(pairs), 1 / len(pairs))
        alpha = self.weighting(stationary) if self.weighting else equal
        self.keep(weights=self.fitted_input.new_tensor(alpha))
        shares = alpha * reciprocal(np.array([graph.degree.sum() for _, graph in pairs]))
        scale = np.sqrt(reciprocal(alpha @ stationary))
        lefts = [
            s * lift @ graph.factors[0] for s, (lift, graph) in zip(shares, pairs, strict=True)
        ]
        rights = [graph.factors[1] @ lift.T for lift, graph in pairs]
        gather, spread = sparse.vstack(rights) * scale, sparse.hstack(lefts) * scale[:, None]
        return _Mixture(shares, scale, SparseProduct(gather), SparseProduct(spread))

    def _attached(self, batch: Batch) -> tuple[SparseProduct, SparseProduct, Tensor]:
        """The rows of S that new vertices would have: through hyperedges, direct, and their own."""
        if self not in batch.memo:
            joined = [view.attach(batch) for view in self.graphs]
            places = [
                share * _lift(np.flatnonzero(batch.observed[:, view.view]), len(batch))
                for share, view in zip(self._mixture.shares, self.graphs, strict=True)
            ]
            views = list(zip(places, joined, self._lifts, strict=True))
            inverse = reciprocal(np.sum([place @ new.degree for place, new, _ in views], 0))[
                :, None
            ]
            shared = sparse.hstack([place @ new.shared for place, new, _ in views])
            direct = sum(place @ new.direct @ lift.T for place, new, lift in views)
            own = np.sum([place @ new.own for place, new, _ in views], 0)
            batch.memo[self] = (
                SparseProduct(shared * np.sqrt(inverse)),
                SparseProduct(direct * np.sqrt(inverse) * self._mixture.scale),
                self.fitted_input.new_tensor(own[:, None] * inverse),
            )
        return batch.memo[self]


def _lift(rows: np.ndarray, size: int) -> sparse.csr_array:
    """(size, observed): places a view's observed rows among all rows."""
    entries = (np.ones(len(rows)), (rows, np.arange(len(rows))))
    return sparse.csr_array(entries, shape=(size, len(rows)))
