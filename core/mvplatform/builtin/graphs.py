"""The plain neighbour graph."""

from pydantic import Field, PositiveInt
from scipy import sparse
from torch import Tensor

from mvplatform import GraphBuilder
from mvplatform.nn import links_to, nearest, unit_centred


class KnnGraph(GraphBuilder):
    """Links each row to its k nearest neighbours, by the cosine of centred features.

    A mutual link has weight 1 and a one-way link 1/2, in both directions. Each row is also linked
    to itself.
    """

    name = "knn_graph"

    class Settings(GraphBuilder.Settings):
        k: PositiveInt = Field(
            10,
            description="The number of neighbours of each row. It is lowered if there are too few "
            "rows.",
        )

    def link(self, points: Tensor, queries: Tensor | None = None) -> sparse.csr_array:
        points, queries = unit_centred(points, queries)
        return links_to(nearest(points, self.settings.k, queries)[1], len(points))
