"""SCSL: a similarity between all rows, whether or not they have a view in common."""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional

from mvplatform import Context, UserError
from mvplatform.nn import SparseProduct, kmeans, links_to, squared_distances
from mvplatform_clustering.algebra import Smoother, polar, singular_vectors, spectral_embedding
from mvplatform_clustering.alternating import Alternating, Views

MAX_LINKS = 50_000_000
_BLOCK_CELLS = 1 << 21


class Points(NamedTuple):
    """What S is computed from, for each row."""

    means: Tensor
    """u: the mean of its projected views."""
    scatter: Tensor
    """r, (rows, 1): their mean squared distance from u."""
    codes: Tensor
    """g."""


class Scsl(Alternating):
    """Sample-level cross-view similarity learning (Liu et al., AAAI 2024).

        J = sum_ij ( A_ij S_ij^2 + smoothness / 2 |g_i - g_j|^2 S_ij )
            + fidelity sum_iv W_iv |x_i^v - P_v g_i|^2

    A_ij is the mean squared distance between a projected view P_v' x^v of row i and one of row j.
    P_v, (d_v, K), is orthonormal, and each row of S, (m, m), lies on the simplex. k-means clusters
    S's spectral embedding. It takes at most 20,000 rows.
    """

    name = "scsl"
    max_rows = 20_000
    embedding: Tensor

    class Settings(Alternating.Settings):
        smoothness: PositiveFloat = Field(
            1.0, description="The weight λ of the paper. A larger one gives each row fewer links."
        )
        fidelity: PositiveFloat = Field(
            1.0, description="The weight of the views' reconstruction (β in the paper)."
        )

    def solve(self, views: Views, context: Context) -> Tensor:
        clusters, counts = self.shape.outputs, views.counts
        smoothness, fidelity = self.settings.smoothness, self.settings.fidelity
        starts = [singular_vectors(x - x.mean(1, keepdim=True), clusters) for x in views.x]
        codes = views.total(starts) / counts
        bases = [polar(x.T @ codes[rows]) for x, rows in views]
        similarity = self._first_similarity(views, codes)
        objectives: list[float] = []
        while not objectives or not self.converged(objectives, context):
            bases = self._bases(views, bases, codes, similarity)
            means, scatter, _ = _points(views, bases)
            graph = smoothness / fidelity * (similarity + similarity.T) / 2
            codes = Smoother(counts, graph)(counts * means)
            points = Points(means, scatter, codes)
            similarity, cost = similarities(points, points, smoothness)
            objectives.append(cost + fidelity * float(views.errors(bases, codes).sum()))
        self.keep_views("basis", bases)
        self.keep(**points._asdict())
        graph = similarity + similarity.T
        count, pieces = connected_components(graph, directed=False)
        if count > clusters:
            self.keep(embedding=merged_pieces(pieces, codes, clusters, context.rng("pieces")))
        else:
            self.keep(embedding=spectral_embedding(graph, clusters, self.device))
        return self.embedding

    def place(self, views: Views) -> Tensor:
        """The mean embedding of the fitted rows, weighted by a new row of S with g = u."""
        fitted = Points(*map(self.get_buffer, Points._fields))
        new = _points(views, self.kept("basis"))
        similarity, _ = similarities(new, fitted, self.settings.smoothness)
        return functional.normalize(SparseProduct(similarity)(self.embedding))

    def _first_similarity(self, views: Views, codes: Tensor) -> sparse.csr_array:
        """Each row's mean, over its views, of the similarity within that view."""
        total = sparse.csr_array((len(views), len(views)))
        for x, rows in views:
            points, lift = Points(x, 0 * x[:, :1], codes[rows]), links_to(rows[:, None], len(views))
            total += lift.T @ similarities(points, points, self.settings.smoothness)[0] @ lift
        return sparse.csr_array(total / views.counts.cpu().numpy())

    def _bases(
        self, views: Views, bases: list[Tensor], codes: Tensor, similarity: sparse.csr_array
    ) -> list[Tensor]:
        """Each P_v in turn, given the newest of the others. Y_ij = S_ji^2 / (c_i c_j)."""
        squares, counts, bases = SparseProduct(similarity.power(2).T), views.counts, list(bases)
        degrees = squares(torch.ones_like(counts)) / counts
        for v, (x, rows) in enumerate(views):
            pull = squares(views.total(views.project(bases)) / counts) / counts
            linear = x.T @ (pull + self.settings.fidelity * codes)[rows]
            bases[v] = ascend(x * degrees[rows].sqrt(), linear)
        return bases


def merged_pieces(
    pieces: np.ndarray, codes: Tensor, clusters: int, rng: np.random.Generator
) -> Tensor:
    """(m, K): the spectral embedding of a graph that has more than K connected pieces.

    Every union of pieces then gives a leading eigenvector, and an eigensolver would choose among
    them by rounding. These are the K unions that k-means finds on each row's piece's mean code.
    """
    members = sparse.csr_array((1 / np.bincount(pieces)[pieces], (pieces, np.arange(len(pieces)))))
    index = torch.from_numpy(pieces).long().to(codes.device)
    means = SparseProduct(members)(codes)
    groups = torch.cdist(means, kmeans(means[index], clusters, rng)).argmin(1)
    return functional.one_hot(groups[index], clusters).to(codes)


def ascend(root: Tensor, linear: Tensor) -> Tensor:
    """An orthonormal P that raises tr(P' Q P - 2 P' D), with Q = root' root and D = linear.

    J asks for the opposite. The authors' code ascends, and the sign of G follows that of P.
    """
    basis, values = polar(-linear), []
    for _ in range(100):
        basis = polar(root.T @ (root @ basis) - linear)
        basis = basis @ polar(-basis.T @ linear)
        values.append(float((root @ basis).square().sum() - 2 * (basis * linear).sum()))
        if len(values) >= 5 and values[-1] - values[-2] <= 1e-3 * (values[1] - values[0]):
            break
    return basis


def similarities(rows: Points, others: Points, smoothness: float) -> tuple[sparse.csr_array, float]:
    """S, (rows, others), and its part of J. With t_i such that row i sums to 1:

    A_ij = |u_i - u_j|^2 + r_i + r_j,      F_ij = smoothness / 2 |g_i - g_j|^2
    S_ij = max(0, t_i - F_ij) / (2 A_ij),  and 0 where A_ij = 0
    """
    size = len(others.codes)
    rounding = 1e-12 * others.means.square().sum(1).max().clamp_min(1)
    blocks, cost, links, k = [], 0.0, 0, min(size, 64)
    pieces = (part.split(max(1, _BLOCK_CELLS // size)) for part in rows)
    for means, scatter, codes in zip(*pieces, strict=True):
        apart, gaps = squared_distances(means, others.means), squared_distances(codes, others.codes)
        # Only the smallest F_ij lie below t_i, so look among k of them until k is enough.
        while True:
            f, found = gaps.topk(k, largest=False)
            f, a = smoothness / 2 * f, apart.gather(1, found) + scatter + others.scatter[found, 0]
            slopes = torch.where(a > rounding, 1 / (2 * a), 0)
            level = ((1 + (slopes * f).cumsum(1)) / slopes.cumsum(1)).amin(1, keepdim=True)
            if k == size or (level <= f[:, -1:]).all():
                break
            k = min(size, 2 * k)
        weights = torch.where(slopes > 0, slopes * (level - f).clamp_min(0), 0)
        cost += float((weights * (a * weights + f)).sum())
        blocks.append(links_to(found, size, weights))
        if (links := links + blocks[-1].nnz) > MAX_LINKS:
            raise UserError(
                f"The similarity of scsl would have more than {MAX_LINKS:,} links. Raise "
                f"model.smoothness (now {smoothness}), or give it fewer rows at once."
            )
    return sparse.vstack(blocks, "csr"), cost


def _points(views: Views, bases: list[Tensor]) -> Points:
    """With g = u."""
    projected = views.project(bases)
    means = views.total(projected) / views.counts
    pairs = zip(projected, views.rows, strict=True)
    gaps = [(x - means[rows]).square().sum(1, keepdim=True) for x, rows in pairs]
    return Points(means, views.total(gaps) / views.counts, means)
