"""Several embeddings in which to run k-means, and a choice among the results without labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import View
from mvplatform.nn import unit_centred
from mvplatform_kernel.agreement import padded
from mvplatform_kernel.geometry import TINY, Geometry, squared_distances
from mvplatform_kernel.kernel import Choice, Kernel
from mvplatform_kernel.rows import on_device
from mvplatform_kernel.search import usual_choice
from mvplatform_kernel.spectral import (
    Links,
    graph_sum,
    leading_axes,
    linked,
    neighbour_graph,
    principal_components,
    shared_components,
    smoothed,
    spectral_embedding,
)

VIEW_DIMS = 200
ALL_VIEWS_DIMS = 4000
JOINT_DIMS = 50
NARROW = 32
MAX_LEVELS = 10
CLEAN_GAP = 0.998


class Spaces:
    """What the candidates are made of, for any number of clusters up to `most`."""

    def __init__(
        self,
        views: Sequence[tuple[View, Choice]],
        rows: int,
        most: int,
        neighbours: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.rows, self.neighbours = rows, neighbours
        dims = min(max(VIEW_DIMS, 2 * most), ALL_VIEWS_DIMS // len(views))
        self.components, graphs = [], []
        products = torch.zeros(rows, rows, device=device)
        for given, choice in views:
            view = dequantised(given, rng)
            if view.is_sparse and (filled := abs(view.values).sum(1) > 0).any():
                view = view.keep(filled)  # Empty rows would be one another's nearest neighbours.
            gram = Kernel().fit(on_device(view.values, device), choice)
            self.components.append(padded(principal_components(gram, dims), view, rows))
            cosines, at = _cosines(view, device), torch.tensor(view.rows, device=device)
            found = cosines.topk(min(neighbours + 1, len(cosines)))
            graphs.append(linked(at, found.values[:, 1:], found.indices[:, 1:]))
            cosines.sub_(cosines.mean(0)).sub_(cosines.mean(1, keepdim=True))
            products.index_add_(0, at, cosines.new_zeros(len(at), rows).index_copy_(1, at, cosines))
        self.joint = principal_components(products, max(JOINT_DIMS, 2 * most))
        """The principal components of the joined views, each with rows of length 1."""
        self.of_cosines = graph_sum(graphs)
        self.of_kernels = graph_sum([neighbour_graph(x, neighbours) for x in self.components])
        self.plain = _plain([view for view, _ in views], rows, max(JOINT_DIMS, 2 * most), device)

    def graphs(self, clusters: int, shrinkages: Sequence[float]) -> list[Links]:
        """The two linear graphs, and then those of the kernels."""
        across = [self.joint[:, : max(20, 2 * clusters)]]
        across += shared_components(self.components, shrinkages, 4 * clusters)
        first, *others = (neighbour_graph(points, 2 * self.neighbours) for points in across)
        return [self.of_cosines, first, self.of_kernels, *others]

    def embeddings(self, graphs: Sequence[Links], clusters: int) -> dict[str, Tensor]:
        spectra = [spectral_embedding(graph, self.rows, clusters) for graph in graphs]
        by_cosines, by_kernels = (
            functional.normalize(leading_axes(smoothed(self.joint, graph), clusters))
            for graph in (self.of_cosines, self.of_kernels)
        )
        found = {
            "kernel": torch.cat(spectra[2:], 1),
            "consensus": torch.cat([*spectra, by_cosines, by_kernels], 1),
        }
        return found | ({} if self.plain is None else {"k-means": self.plain})

    def merit(self, clusters: Tensor, graphs: Sequence[Links], count: int) -> float:
        """The share of links that stay in their cluster, times the root of the variance explained.

        Variance favours round clusters. Where real gaps part the rows, it is not asked.
        """
        kept = [association(graph, clusters, count) for graph in graphs]
        members = functional.one_hot(clusters, count).float()
        sizes = members.sum(0)
        between = ((members.T @ self.joint).square().sum(1) / sizes.clamp(min=1)).sum()
        explained = float(between / self.joint.square().sum().clamp(min=TINY))
        if min(kept[2:]) > CLEAN_GAP and 5 * count * float(sizes.min()) > self.rows:
            explained = 1 + explained / 100
        return float(np.mean(kept) * explained**0.5)


def association(graph: Links, clusters: Tensor, count: int) -> float:
    """The mean over the clusters of the share of their links that stay inside."""
    first, second = clusters[graph.ends]
    inside, total = (
        graph.weights.new_zeros(count).index_add_(0, first, weights)
        for weights in (graph.weights * (first == second), graph.weights)
    )
    return float((inside / total.clamp(min=TINY)).mean())


def dequantised(view: View, rng: np.random.Generator) -> View:
    """With noise on columns of few values, whose steps would cut a narrow view's graph apart."""
    if view.is_sparse or view.features > NARROW:
        return view
    values = view.values.copy()
    for column in values.T:
        if 1 < len(levels := np.unique(column)) <= MAX_LEVELS:
            size = min(0.4 * np.diff(levels).min(), column.std(dtype=float))
            column += rng.normal(0, size, len(column))
    return replace(view, values=values)


def _cosines(view: View, device: torch.device) -> Tensor:
    points = Geometry().fit(on_device(view.values, device), *usual_choice(view.values)[:2])
    if isinstance(points, Tensor):
        points = unit_centred(points)[0]
        return points @ points.T
    return squared_distances(points, points).mul_(-0.5).add_(1)


def _plain(views: Sequence[View], rows: int, dims: int, device: torch.device) -> Tensor | None:
    """The standardised columns side by side. Sparse views have no such form."""
    if any(view.is_sparse for view in views):
        return None
    blocks = []
    for view in views:
        points = Geometry().fit(on_device(view.values, device), 1.0, "standard")
        assert isinstance(points, Tensor)
        blocks.append(padded(points, view, rows))
    return leading_axes(torch.cat(blocks, 1), dims)
