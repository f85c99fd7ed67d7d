"""The hypergraph of one view, and the weights with which the views' walks are fused."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor

from mvplatform import GraphBuilder, Hypergraph, UserError
from mvplatform.nn import links_to, nearest, reciprocal, unit_centred

MAX_UNCAPPED_ROWS = 3000


class KnnHypergraph(GraphBuilder):
    """Builds a hyperedge from each row and its most similar rows, as in Eq. 1 of DMHNF.

        e_i = {i} + the k rows j with the highest theta_ij, among those with
        theta_ij >= threshold x mean over j != i of theta_ij

    theta is the cosine of centred features. Row i belongs with weight 1, and row j with
    softmax_j(theta_ij / temperature). Without the cap a hyperedge holds a third of all rows or
    more, so that reading is limited to 3,000 rows a view.
    """

    name = "knn_hypergraph"
    operator = Hypergraph

    class Settings(GraphBuilder.Settings):
        k: PositiveInt | None = Field(
            20,
            description="The largest number of neighbours in a hyperedge. `null` sets no limit, "
            "as in the paper, and takes at most 3,000 rows.",
        )
        temperature: PositiveFloat | None = Field(
            0.1,
            description="The temperature of the members' weights. A lower value favours the "
            "closest rows, and `null` weighs all members equally.",
        )
        threshold: float = Field(
            0.1,
            description="A row joins another's hyperedge only if their similarity is at least "
            "this share of that row's mean similarity.",
        )

    def link(self, points: Tensor, queries: Tensor | None = None) -> sparse.csr_array:
        rows = len(points)
        if self.settings.k is None and rows > MAX_UNCAPPED_ROWS:
            raise UserError(
                f"knn_hypergraph without a cap takes at most {MAX_UNCAPPED_ROWS:,} rows a view, "
                f"and one has {rows:,}. Set its k."
            )
        points, queries = unit_centred(points, queries)
        if queries is None:
            mean = (points @ points.sum(0) - points.square().sum(1)) / max(1, rows - 1)
        else:
            mean = queries @ points.mean(0)
        similarity, members = nearest(points, self.settings.k or rows, queries)
        belongs = similarity >= self.settings.threshold * mean[:, None]
        if temperature := self.settings.temperature:
            return links_to(members, rows, belongs * (similarity / temperature).softmax(1))
        return links_to(members, rows, belongs)


def resemblance(stationary: np.ndarray, shared_rows: bool) -> np.ndarray:
    """alpha_r, in proportion to cos(pi_1, pi_r), for the (views, m) stationary distributions.

    Over all rows that cosine mostly measures how far two views' gaps overlap. `shared_rows` takes
    it over the rows that have both views.
    """
    compared = (stationary > 0) & (stationary[0] > 0) if shared_rows else np.ones(stationary.shape)
    first, others = stationary[0] * compared, stationary * compared
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(others, axis=1)
    cosines = np.maximum((first * others).sum(1) * reciprocal(lengths), 1e-3)
    return cosines / cosines.sum()
