"""The plain neighbour graph."""

from pydantic import Field, PositiveInt
from scipy import sparse
from torch import Tensor

from mvplatform import GraphBuilder
from mvplatform.nn import links_to, nearest, unit_centred


class KnnGraph(GraphBuilder):
    """Links each row to the k rows with the highest cosine of centred features.

    With L the (m, m) links, the affinities are A = I + (L + L') / 2.
    """

    name = "knn_graph"

    class Settings(GraphBuilder.Settings):
        k: PositiveInt = Field(10, description="Neighbours per row, or as many as there are.")

    def link(self, points: Tensor, queries: Tensor | None = None) -> sparse.csr_array:
        points, queries = unit_centred(points, queries)
        return links_to(nearest(points, self.settings.k, queries)[1], len(points))
