"""The model for clustering."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Context, Dataset, View, default
from mvplatform.nn import kmeans
from mvplatform_kernel.agreement import agreeing, padded
from mvplatform_kernel.fusion import Fusion, key, recalled, with_every_view
from mvplatform_kernel.kernel import Choice, Kernel
from mvplatform_kernel.rows import on_device
from mvplatform_kernel.search import Search
from mvplatform_kernel.solvers import groups_of
from mvplatform_kernel.spectral import (
    graph_sum,
    neighbour_graph,
    principal_components,
    shared_components,
    spectral_embedding,
)

VIEW_DIMS = 200
ALL_VIEWS_DIMS = 4000


class KernelClustering(Fusion):
    """Spectral clustering on graphs within and across views, refined by kernel ridge regression.

    1. Each view takes the kernel that best predicts the other views of held-out rows.
    2. One neighbour graph is the sum of the views' own. The others link rows by their kernel
       canonical correlates, one for each shrinkage. k-means runs on all their spectral embeddings,
       side by side: (rows, graphs * K).
    3. Until none moves, each row joins the cluster that the other rows predict for it:
       argmax Blend(f_v(x_v) for each view v that it has), where f_v regresses the clusters on v.

    The last f_v score new rows, (rows, K). Source: this project's own use of standard parts.
    """

    name = "kernel_clustering"
    tasks = ("clustering",)

    class Settings(Fusion.Settings):
        search: Search = default({"rows": 500}, "The candidates for each view's kernel.")
        neighbours: PositiveInt = Field(
            10, description="A row's links within a view. It has twice as many across views."
        )
        shrinkages: list[PositiveFloat] = Field(
            [0.001, 0.1],
            description="A small one finds whatever views share, a large one their main variation.",
        )
        rounds: PositiveInt = Field(20, description="The most rounds of step 3.")
        landmarks: int = Field(
            6000, ge=2, description="The most rows that are clustered. The rest are scored as new."
        )

    def fit(self, train: Dataset, context: Context) -> None:
        size = max(self.settings.landmarks, self.shape.outputs)
        data = with_every_view(train, context.rng("landmarks").permutation(len(train))[:size])
        self._choose(data, context)
        agree = np.flatnonzero([self.chosen[key(view)]["agreement"] for view in data.views])
        covered = np.flatnonzero(data.present[:, agree].any(1))
        if len(agree) > 1 and len(covered) >= self.shape.outputs:
            data = with_every_view(data, covered)
            views, shrinkages = [data.views[number] for number in agree], self.settings.shrinkages
        else:
            # Nothing is shared, and nothing tells which views are useless.
            views, shrinkages = list(data.views), []
        embedding = self._embedding(views, len(data), shrinkages)
        centres = kmeans(embedding, self.shape.outputs, context.rng("kmeans"))
        self._refine(data, torch.cdist(embedding, centres).argmin(1), embedding)
        self.record_weights(data)

    def predict(self, data: Dataset) -> np.ndarray:
        return self.fused(data)[:, : self.shape.outputs].cpu().numpy()

    def embed(self, data: Dataset) -> np.ndarray:
        """The spectral embedding, as the same regressions predict it."""
        return functional.normalize(self.fused(data)[:, self.shape.outputs :]).cpu().numpy()

    def _choose(self, data: Dataset, context: Context) -> None:
        if context.chosen:
            self.chosen = {name: dict(chosen) for name, chosen in context.chosen.items()}
            return
        found = agreeing(data, self.settings.search, context)
        for view, (choice, agreement) in zip(data.views, found, strict=True):
            self.chosen[key(view)] = choice._asdict() | {"agreement": round(agreement, 3)}

    def _choice(self, view: View) -> Choice:
        return recalled(self.chosen[key(view)])

    def _embedding(self, views: list[View], rows: int, shrinkages: list[float]) -> Tensor:
        clusters, neighbours = self.shape.outputs, self.settings.neighbours
        dims = min(max(VIEW_DIMS, 2 * clusters), ALL_VIEWS_DIMS // len(views))
        components = []
        for view in views:
            gram = Kernel().fit(on_device(view.values, self.device), self._choice(view))
            components.append(padded(principal_components(gram, dims), view, rows))
        graphs = [graph_sum([neighbour_graph(points, neighbours) for points in components])]
        for shrinkage in shrinkages:
            correlates = shared_components(components, shrinkage, 4 * clusters)
            graphs.append(neighbour_graph(correlates, 2 * neighbours))
        return torch.cat([spectral_embedding(graph, rows, clusters) for graph in graphs], 1)

    def _refine(self, data: Dataset, clusters: Tensor, embedding: Tensor) -> None:
        solvers = [
            ridge.solver(
                view.values,
                self._choice(view),
                np.arange(len(view.rows)),
                groups_of(data.groups, view.rows),
                self.device,
            )
            for ridge, view in zip(self.ridges, data.views, strict=True)
        ]
        pairs = list(zip(solvers, data.views, strict=True))
        for _ in range(self.settings.rounds):
            members = self._members(clusters)
            held_out = [solver.held_out(members[view.rows]) for solver, view in pairs]
            moved = self.blend.fit(*self.spread(data, held_out), members).argmax(1)
            if moved.equal(clusters) or len(moved.unique()) < len(clusters.unique()):
                break
            clusters = moved
        targets = torch.cat([self._members(clusters), embedding], 1)
        for ridge, (solver, view) in zip(self.ridges, pairs, strict=True):
            ridge.keep(coefficients=solver.coefficients(targets[view.rows]))

    def _members(self, clusters: Tensor) -> Tensor:
        members = functional.one_hot(clusters, self.shape.outputs).float()
        return members - members.mean(0)
