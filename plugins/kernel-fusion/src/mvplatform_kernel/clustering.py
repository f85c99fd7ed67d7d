"""The model for clustering."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Context, Dataset, View, default
from mvplatform.nn import kmeans
from mvplatform_kernel.agreement import agreeing
from mvplatform_kernel.blend import spread
from mvplatform_kernel.candidates import Spaces, association
from mvplatform_kernel.counting import MAX_CLUSTERS, count_clusters, is_like_noise
from mvplatform_kernel.fusion import Fusion, constant_views, key, recalled, with_every_view
from mvplatform_kernel.kernel import Choice
from mvplatform_kernel.search import Search
from mvplatform_kernel.solvers import Exact, Landmark, groups_of
from mvplatform_kernel.spectral import graph_sum, leading_axes
from mvplatform_kernel.targets import Targets

MARGIN = 0.05
SEPARATE = 0.9
"""Clusters overlap if they keep less than this share of their links."""
TOLERANCE = 0.01
START_ROUNDS = 8
Solvers = list[Exact | Landmark]


class KernelClustering(Fusion):
    """The best of several spectral and linear clusterings, refined by kernel ridge regression.

    1. Each view takes the kernel that best predicts the other views of held-out rows.
    2. k-means runs on three embeddings: that of graphs from those kernels, the same beside linear
       graphs and components, and the standardised columns. The result that best keeps neighbours
       together and explains variance is taken.
    3. Each row joins the cluster that the other rows predict for it:
       argmax Blend(f_v(x_v) for each view v that it has), where f_v regresses the clusters on v.
       Where the clusters overlap, this begins from the consensus of several refined starts.

    The last f_v score new rows, (rows, K). Source: this project's own use of standard parts.
    """

    name = "kernel_clustering"
    tasks = ("clustering",)
    counts_outputs = True
    centres: Tensor
    """(K, K): the mean held-out scores of each cluster."""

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
        data, views, shrinkages = self._useful(data)
        pairs, rng = [(view, self._choice(view)) for view in views], context.rng("noise")
        most = self.shape.outputs or MAX_CLUSTERS
        spaces = Spaces(pairs, len(data), most, self.settings.neighbours, rng, self.device)
        if not self.shape.outputs:
            if "clusters" not in self.chosen:
                found = count_clusters(spaces, shrinkages, context.rng("count"))
                self.chosen["clusters"], self.remarks = found
            self.shape = replace(self.shape, outputs=self.chosen["clusters"])
        count = self.shape.outputs
        self.remarks += constant_views(data)
        if is_like_noise(spaces, count, context.rng("noise check")):
            self.remarks.append(
                f"The data shows no clear clusters: noise divides into {count} about as well."
            )
        graphs = spaces.graphs(count, shrinkages)
        embeddings = spaces.embeddings(graphs, count)
        candidates = {
            name: _divided(points, count, context.rng("kmeans"))
            for name, points in embeddings.items()
        }
        merit = partial(spaces.merit, graphs=graphs, count=count)
        merits = {name: merit(clusters) for name, clusters in candidates.items()}
        # The merit is partly linear. Kernels that other views vouch for deserve more than it sees.
        searched = bool(shrinkages) and not any(view.is_sparse for view in views)
        merits["kernel"] *= 1 + MARGIN * searched
        best = self.chosen["candidate"] = max(merits, key=merits.__getitem__)
        overlap = searched and association(graph_sum(graphs), candidates[best], count) < SEPARATE
        embedding = leading_axes(embeddings["consensus"], 2 * count)
        clusters, solvers = candidates[best], self._solvers(data)
        if overlap:
            rng, names = context.rng("starts"), [best, best, "consensus"] * 2
            starts = [clusters, *(_divided(embeddings[name], count, rng, 1) for name in names)]
            clusters = self._pooled(data, solvers, starts, rng)
        clusters = self._refined(data, solvers, clusters, None if overlap else merit)
        targets = torch.cat([self._members(clusters), embedding], 1)
        for ridge, solver, view in zip(self.ridges, solvers, data.views, strict=True):
            ridge.solve(solver, targets[view.rows])

    def predict(self, data: Dataset) -> np.ndarray:
        return (
            self._closeness(self.blend.of(self.ridges, data)[:, : self.shape.outputs]).cpu().numpy()
        )

    def embed(self, data: Dataset) -> np.ndarray:
        """The spectral embedding, as the same regressions predict it."""
        return (
            functional.normalize(self.blend.of(self.ridges, data)[:, self.shape.outputs :])
            .cpu()
            .numpy()
        )

    def _choose(self, data: Dataset, context: Context) -> None:
        if context.chosen:
            self.chosen = dict(context.chosen)
            return
        found = agreeing(data, self.settings.search, context)
        for view, (choice, agreement) in zip(data.views, found, strict=True):
            self.chosen[key(view)] = choice._asdict() | {"agreement": round(agreement, 3)}

    def _useful(self, data: Dataset) -> tuple[Dataset, list[View], list[float]]:
        """The rows and the views to cluster, and the shrinkages of the graphs across views."""
        agree = np.array([self.chosen[key(view)]["agreement"] > 0 for view in data.views])
        # Few shared words can hide an agreement, and a useless sparse view has only weak links.
        kept = agree | [view.is_sparse for view in data.views]
        covered = np.flatnonzero(data.present[:, kept].any(1))
        if agree.sum() < 2 or len(covered) < self.shape.outputs:
            # Nothing is shared, and nothing tells which views are useless.
            return data, list(data.views), []
        data = with_every_view(data, covered)
        return data, list(compress(data.views, kept)), self.settings.shrinkages

    def _choice(self, view: View) -> Choice:
        return recalled(self.chosen[key(view)])

    def _solvers(self, data: Dataset) -> Solvers:
        ones = torch.ones(len(data), device=self.device)
        return [
            ridge.solver(
                view.values,
                self._choice(view),
                len(data),
                groups_of(data.groups, view.rows),
                ones[view.rows],
            )
            for ridge, view in zip(self.ridges, data.views, strict=True)
        ]

    def _held_out(self, data: Dataset, solvers: Solvers, clusters: Tensor, refit: bool) -> Tensor:
        """(rows, K): how the other rows score each row, with the blend as it is or refitted."""
        members = self._members(clusters)
        pairs = enumerate(zip(solvers, data.views, strict=True))
        scores = spread(data, {at: x.held_out(members[view.rows]) for at, (x, view) in pairs})
        if refit:
            return self.blend.fit(*scores, Targets.of(members, data.groups))
        return self.blend(*scores)

    def _pooled(
        self, data: Dataset, solvers: Solvers, starts: list[Tensor], rng: np.random.Generator
    ) -> Tensor:
        """Where clusters overlap, each start settles elsewhere. This is what they agree on."""
        found: list[Tensor] = []
        for clusters in starts:
            scores = self._held_out(data, solvers, clusters, refit=not found)
            for _ in range(min(self.settings.rounds, START_ROUNDS)):
                scores = self._held_out(data, solvers, scores.argmax(1), refit=False)
            found.append(scores)
        return _divided(torch.cat(found, 1), self.shape.outputs, rng)

    def _refined(
        self,
        data: Dataset,
        solvers: Solvers,
        clusters: Tensor,
        merit: Callable[[Tensor], float] | None,
    ) -> Tensor:
        """With a `merit`, rows move only while it holds. Without one, the sizes also even out."""
        floor = (1 - TOLERANCE) * merit(clusters) if merit else 0
        for _ in range(self.settings.rounds):
            scores = self._held_out(data, solvers, clusters, refit=True)
            shares = functional.normalize((self._members(clusters) > 0).float(), p=1, dim=0)
            means = shares.T @ scores
            self.keep(centres=means if merit else torch.eye(len(means), device=self.device))
            moved = self._closeness(scores).argmax(1)
            emptied = len(moved.unique()) < len(clusters.unique())
            if moved.equal(clusters) or emptied or (merit and merit(moved) < floor):
                break
            clusters = moved
        return clusters

    def _closeness(self, scores: Tensor) -> Tensor:
        """Highest for the cluster whose mean scores are nearest, whatever the clusters' sizes."""
        squares = self.centres.square().sum(1)
        return scores @ self.centres.T + (squares.max() - squares) / 2

    def _members(self, clusters: Tensor) -> Tensor:
        members = functional.one_hot(clusters, self.shape.outputs).float()
        return members - members.mean(0)


def _divided(points: Tensor, count: int, rng: np.random.Generator, restarts: int = 10) -> Tensor:
    """(rows,): the clusters of k-means."""
    return torch.cdist(points, kmeans(points, count, rng, restarts)).argmin(1)
