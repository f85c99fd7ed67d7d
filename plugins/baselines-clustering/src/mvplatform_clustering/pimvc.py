"""PIMVC: projections of all views onto one embedding that is smooth on their neighbour graphs."""

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mvplatform import Context
from mvplatform.nn import links_to, nearest
from mvplatform_clustering.algebra import Smoother, polar, singular_vectors
from mvplatform_clustering.alternating import Alternating, Views
from mvplatform_clustering.limits import MAX_SEARCHED_ROWS

_MIN_SWEEPS = 4


class Pimvc(Alternating):
    """Projective incomplete multi-view clustering (Deng et al., TNNLS 2023).

        J = sum_v ( sum_i W_iv |P_v' x_i^v - y_i|^2 + ridge |P_v|^2 ) + smoothness tr(Y' L Y)

    P_v is (d_v, K), with P_v' (X_v' X_v + ridge I) P_v = I. L sums the Laplacians of the views'
    neighbour graphs. k-means clusters Y, (m, K). It takes at most 100,000 rows.
    """

    name = "pimvc"
    max_rows = MAX_SEARCHED_ROWS

    class Settings(Alternating.Settings):
        ridge: PositiveFloat = Field(
            1e5, description="The weight of the ridge penalty on the projections (λ in the paper)."
        )
        smoothness: float = Field(
            1.0, ge=0, description="The weight of the neighbour graphs' term (β in the paper)."
        )
        neighbours: PositiveInt = Field(
            3, description="The number of nearest rows that each row links to."
        )
        sweeps: PositiveInt = Field(
            100, description="The largest number of sweeps over all unknowns."
        )
        tolerance: float = Field(
            1e-5,
            ge=0,
            description="From the fourth sweep on, stop when the objective, divided by the number "
            "of observed views of all rows, changes by less than this.",
        )

    def solve(self, views: Views, context: Context) -> Tensor:
        settings = self.settings
        graph = sum(neighbour_graph(x, rows, settings.neighbours, len(views)) for x, rows in views)
        smoother = Smoother(views.counts, settings.smoothness * graph)
        whiteners = [_whitener(x, settings.ridge) for x in views.x]
        bases = [singular_vectors((x - x.mean(0)).T, self.shape.outputs) for x in views.x]
        objectives: list[float] = []
        while not objectives or not self.converged(objectives, context):
            embedding = smoother(views.total(views.project(bases)))
            objective, bases = smoother.roughness(embedding), []
            for (x, rows), whitener in zip(views, whiteners, strict=True):
                bases.append(basis := whitener @ polar(whitener.T @ (x.T @ embedding[rows])))
                objective += (x @ basis - embedding[rows]).square().sum()
                objective += settings.ridge * basis.square().sum()
            objectives.append(float(objective / views.present.sum()))
        self.keep_views("basis", bases)
        self.keep_views("points", [x.float() for x in views.x])
        self.keep_views("embedding", [embedding[rows] for rows in views.rows])
        return embedding

    def settled(self, objectives: list[float]) -> bool:
        if len(objectives) < _MIN_SWEEPS:
            return False
        return abs(objectives[-1] - objectives[-2]) < self.settings.tolerance

    def place(self, views: Views) -> Tensor:
        """The y that minimises J for a row which links to its nearest fitted rows in each view."""
        beta, sums, weights = self.settings.smoothness, [], []
        fitted = zip(self.kept("basis"), self.kept("points"), self.kept("embedding"), strict=True)
        for x, (basis, points, embedding) in zip(views.x, fitted, strict=True):
            found = _closest(points.double(), x, self.settings.neighbours)
            sums.append(x @ basis + beta * embedding[found].sum(1))
            weights.append(x.new_full((len(x), 1), 1 + beta * found.shape[1]))
        return views.total(sums) / views.total(weights).clamp_min(1)


def neighbour_graph(x: Tensor, rows: Tensor, k: int, size: int) -> sparse.csr_array:
    """(size, size): 1 between two of these rows if either is among the other's k nearest."""
    found = _closest(x, x, k + 1)
    others = found != torch.arange(len(x), device=x.device)[:, None]
    # Among more than k copies a row may not find itself, and then has one neighbour too many.
    links = links_to(rows[found], size, others & (others.cumsum(1) <= k))
    links = links_to(rows[:, None], size).T @ links
    return sparse.csr_array(links.maximum(links.T))


def _closest(points: Tensor, queries: Tensor, k: int) -> Tensor:
    """(Q, k): the nearest points by Euclidean distance, which have the largest q'p - |p|^2 / 2."""
    lifted = torch.cat([points, -points.square().sum(1, keepdim=True) / 2], 1)
    return nearest(lifted, k, functional.pad(queries, (0, 1), value=1.0))[1]


def _whitener(x: Tensor, ridge: float) -> Tensor:
    """(X'X + ridge I)^-1/2 on the span of X's rows, so that a wide view needs no d x d matrix."""
    _, values, right = torch.linalg.svd(x, full_matrices=False)
    return right.T * (values.square() + ridge).rsqrt()
