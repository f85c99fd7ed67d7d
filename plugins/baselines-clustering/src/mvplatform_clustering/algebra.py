"""The matrix operations that CBG, PIMVC and SCSL share."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mvplatform import RunError
from mvplatform.nn import SparseProduct, conjugate_gradients, reciprocal

TINY = 1e-100
_RESIDUAL = 1e-10
_MAX_STEPS = 10_000
_DENSE_ROWS = 500


def polar(matrix: Tensor) -> Tensor:
    """U V' for the thin SVD U S V': the nearest matrix with orthonormal columns or rows."""
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    return left @ right


def singular_vectors(matrix: Tensor, count: int) -> Tensor:
    """(rows, count): the leading left singular vectors, and zeros beyond the matrix's rank.

    The largest entry of each is positive, so that no SVD routine decides where a solver starts.
    """
    left, values, _ = torch.linalg.svd(matrix, full_matrices=False)
    # Features arrive in float32, and smaller singular values are their rounding.
    left = (left * (values > 1e-6 * values[0]))[:, :count]
    signs = left.gather(0, left.abs().argmax(0, keepdim=True)).sign()
    return functional.pad(left * signs, (0, count - left.shape[1]))


def simplex(points: Tensor) -> Tensor:
    """Each row's Euclidean projection onto the probability simplex."""
    sums = points.sort(1, descending=True).values.cumsum(1)
    sizes = torch.arange(1, points.shape[1] + 1, device=points.device)
    return (points - ((sums - 1) / sizes).amax(1, keepdim=True)).clamp_min(0)


class Smoother:
    """B -> (diag(c) + L)^-1 B, where L is the Laplacian of a sparse symmetric graph.

    Conjugate gradients solve all columns at once, with the diagonal as the preconditioner.
    """

    def __init__(self, counts: Tensor, graph: sparse.sparray) -> None:
        laplacian = sparse.diags_array(graph.sum(1)) - graph
        self.counts, self.laplacian = counts, SparseProduct(laplacian)
        self.diagonal = counts + counts.new_tensor(laplacian.diagonal())[:, None]

    def __call__(self, target: Tensor) -> Tensor:
        def system(x: Tensor) -> Tensor:
            return self.counts * x + self.laplacian(x)

        start = torch.zeros_like(target)
        solution = conjugate_gradients(
            system, lambda x: x / self.diagonal, target, start, _MAX_STEPS, _RESIDUAL
        )
        if not (system(solution) - target).norm() <= 1e-6 * target.norm():
            raise RunError("Smoothing on the graph did not converge. Lower the graph's weight.")
        return solution

    def roughness(self, values: Tensor) -> Tensor:
        """tr(Y' L Y)."""
        return (values * self.laplacian(values)).sum()


def spectral_embedding(graph: sparse.sparray, count: int, device: torch.device) -> Tensor:
    """(m, count): the leading eigenvectors of D^-1/2 graph D^-1/2, with rows of length 1."""
    rows, scale = graph.shape[0], sparse.diags_array(np.sqrt(reciprocal(graph.sum(1))))
    # LOBPCG needs positive eigenvalues. As a block method it also finds those that repeat.
    shifted = (scale @ graph @ scale + 2 * sparse.eye_array(rows)).tocoo()
    indices = torch.from_numpy(np.stack(shifted.coords)).long()
    matrix = torch.sparse_coo_tensor(
        indices, shifted.data, shifted.shape, device=device, check_invariants=False
    )
    if rows <= max(_DENSE_ROWS, 6 * count):
        vectors = torch.linalg.eigh(matrix.to_dense()).eigenvectors[:, -count:].flip(1)
    else:
        vectors = torch.lobpcg(matrix.coalesce(), count, n=2 * count, tol=1e-7)[1]
    return functional.normalize(vectors)
