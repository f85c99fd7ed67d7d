"""CBG: one bipartite graph between the rows and a few anchors, shared by all views."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Context
from mvplatform_clustering.algebra import TINY, polar, simplex, singular_vectors
from mvplatform_clustering.alternating import Alternating, Views


class Cbg(Alternating):
    """Clustering with a consensus bipartite graph (Wang et al., CVPR 2022).

        J = sum_v alpha_v^2 sum_i W_iv |x_i^v - P_v A z_i|^2 + ridge |Z|^2

    P_v is (d_v, K) and the anchors A are (K, a), both orthonormal. The view weights alpha and each
    row of Z, (m, a), lie on the simplex. k-means clusters Z's K leading left singular vectors.
    """

    name = "cbg"
    anchors: Tensor
    weights: Tensor
    to_embedding: Tensor

    class Settings(Alternating.Settings):
        ridge: float = Field(
            0.1,
            ge=0,
            description="The weight of the ridge penalty on the bipartite graph (λ in the paper).",
        )
        anchors_per_cluster: PositiveInt = Field(
            1, description="The number of anchors for each cluster."
        )
        unit_embedding: bool = Field(
            False, description="Whether the embedding's rows are scaled to length 1 before k-means."
        )

    def solve(self, views: Views, context: Context) -> Tensor:
        clusters, like = self.shape.outputs, views.present
        graph = torch.eye(len(views), self.settings.anchors_per_cluster * clusters).to(like)
        bases = [torch.eye(x.shape[1], clusters).to(like) for x in views.x]
        weights = like.new_full((len(bases),), 1 / len(bases))
        objectives: list[float] = []
        while True:
            self.keep_views("basis", bases)
            self.keep(weights=weights)
            self.keep(anchors=polar(self._fused(views).T @ graph))
            graph = self._graph(views)
            codes = graph @ self.anchors.T
            errors = views.errors(bases, codes).clamp_min(TINY)
            weights = errors.rsqrt() / errors.rsqrt().sum()
            penalty = self.settings.ridge * graph.square().sum()
            objectives.append(float(weights.square() @ errors + penalty))
            if self.converged(objectives, context):
                break
            bases = [polar(x.T @ codes[rows]) for x, rows in views]
        # Z V S^-1 gives the left singular vectors, and extends them to new rows.
        right = singular_vectors(graph.T, clusters)
        self.keep(to_embedding=right / (graph @ right).norm(dim=0).clamp_min(TINY))
        return self.place(views)

    def place(self, views: Views) -> Tensor:
        embedding = self._graph(views) @ self.to_embedding
        return functional.normalize(embedding) if self.settings.unit_embedding else embedding

    def diagnostics(self) -> dict[str, Tensor]:
        return {"view_weights": self.weights}

    def _fused(self, views: Views) -> Tensor:
        """H = sum_v alpha_v^2 X_v P_v."""
        pairs = zip(self.weights, self.kept("basis"), strict=True)
        return views.total(views.project(weight**2 * basis for weight, basis in pairs))

    def _graph(self, views: Views) -> Tensor:
        """z_i = simplex( A' h_i / (ridge + sum_v alpha_v^2 W_iv) )."""
        scale = self.settings.ridge + views.present @ self.weights.square()
        return simplex(self._fused(views) @ self.anchors / scale.clamp_min(TINY)[:, None])
