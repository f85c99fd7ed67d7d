"""The NAIM3L model."""

from collections.abc import Sequence
from functools import partial

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from mvplatform import Batch, Context, Spec, Transform, UserError, default
from mvplatform_multilabel.classical import Classical, WeakLabels
from mvplatform_multilabel.filling import with_ones
from mvplatform_multilabel.linalg import RowSets, polar, shrink

CUTOFF = 0.005**0.5
MAX_FEATURES = 5_000


class NAIM3L(Classical):
    """A linear map for each view, with predictions of low rank in each label and high rank overall.

    X is the block-diagonal matrix of the views' observed rows, each with a 1 appended, and X_k
    its rows that are known positives of label k. S holds their labels as -1 and +1, and G marks
    the known ones:

        J = |G * (X B - S)|^2 / 2 + rank_weight ( sum_k |X_k B|_* - |X B|_* )

    Linearised ADMM solves it. A row scores the mean of x_v B_v over the views that it has. It is
    linear in the rows and cubic in the features, of which it takes at most 5,000 in all.

    Source: Li and Chen, IEEE TPAMI 44(10), 2022, and its code.
    """

    name = "naim3l"
    weights: Tensor

    class Settings(Classical.Settings):
        transforms: list[Spec[Transform]] = default(
            ["standardize", {"use": "pca", "dims": 50}, "normalize"],
            "The feature transforms. The other defaults suit narrow views with rows "
            "of unit length.",
        )
        rank_weight: NonNegativeFloat = Field(
            0.4, description="The weight of the nuclear norms (λ in the paper)."
        )
        mu: PositiveFloat = Field(5.0, description="The penalty parameter of the ADMM solver.")
        iterations: PositiveInt = Field(200, description="The largest number of ADMM rounds.")
        tolerance: NonNegativeFloat = Field(
            1e-4, description="The solver stops once no unknown moves by this much in a round."
        )

    def check_size(self, rows: int) -> None:
        if (features := sum(self.shape.views)) > MAX_FEATURES:
            raise UserError(
                f"naim3l takes at most {MAX_FEATURES:,} features in all views together, and this "
                f"data has {features:,}. Narrow them with the transform `pca`."
            )

    def solve(self, batch: Batch, labels: WeakLabels, context: Context) -> None:
        rank_weight, mu = self.settings.rank_weight, self.settings.mu
        views = [with_ones(x.double()) for x in batch.views]
        known, signs = ([y[at] for at in batch.positions] for y in (labels.known, labels.signs))
        whole, positives = BlockDiagonal(views), PositiveRows(views, signs)
        # X B has the singular values of R B, where X = Q R.
        triangle = BlockDiagonal([_triangle(x) for x in views])
        mask, targets = torch.cat(known), torch.cat(signs)
        curvature = mu * positives.gram()
        damping = _positive_part(whole.gram() - curvature)
        inverse = torch.linalg.pinv(curvature + damping, hermitian=True, rtol=1e-12)

        weights = (2 * torch.rand(len(inverse), targets.shape[1]) - 1).to(targets)
        low_rank = multipliers = torch.zeros_like(positives.times(weights))
        for iteration in range(1, self.settings.iterations + 1):
            before = weights, low_rank
            errors = (mask * whole.times(weights)).sub_(targets)
            weights = inverse @ (
                rank_weight * triangle.back(polar(triangle.times(weights), CUTOFF))
                - whole.back(errors)
                + mu * positives.back(low_rank - multipliers)
                + damping @ weights
            )
            # The multipliers are kept divided by mu.
            shifted = positives.times(weights).add_(multipliers)
            low_rank = positives.labels.apply(partial(shrink, threshold=rank_weight / mu), shifted)
            multipliers = shifted.sub_(low_rank)
            context.log(iteration, {"error": float(errors.norm().square() / 2)})
            self.chosen["iterations"] = iteration
            pairs = zip(before, (weights, low_rank), strict=True)
            if all(torch.allclose(*pair, rtol=0, atol=self.settings.tolerance) for pair in pairs):
                break
        self.keep(weights=weights.float())

    def margins(self, batch: Batch) -> Tensor:
        scores = BlockDiagonal([with_ones(x) for x in batch.views]).times(self.weights)
        total = batch.spread(list(scores.split([len(x) for x in batch.views]))).sum(1)
        return total / batch.present.sum(1, keepdim=True).clamp_min(1)


class BlockDiagonal:
    """A block-diagonal matrix X, held as its blocks."""

    def __init__(self, blocks: Sequence[Tensor]) -> None:
        self.blocks = blocks

    def times(self, weights: Tensor) -> Tensor:
        """X weights."""
        pieces = weights.split([x.shape[1] for x in self.blocks])
        return torch.cat([x @ piece for x, piece in zip(self.blocks, pieces, strict=True)])

    def back(self, values: Tensor) -> Tensor:
        """X' values."""
        pieces = values.split([len(x) for x in self.blocks])
        return torch.cat([x.T @ piece for x, piece in zip(self.blocks, pieces, strict=True)])

    def gram(self) -> Tensor:
        """X' X."""
        return torch.block_diag(*(x.T @ x for x in self.blocks))


class PositiveRows(BlockDiagonal):
    """The rows of all X_k, view by view. `labels` says which belong to each k.

    A label's rows in a view are replaced by their triangular factor, which has no more rows than
    features. That rotates X_k B and changes no B.
    """

    def __init__(self, views: Sequence[Tensor], signs: Sequence[Tensor]) -> None:
        factors = [
            [_triangle(x[column > 0]) for column in y.T] for x, y in zip(views, signs, strict=True)
        ]
        super().__init__([torch.cat(view) for view in factors])
        sizes = [len(factor) for view in factors for factor in view]
        rows, count = torch.arange(sum(sizes), device=views[0].device).split(sizes), len(factors[0])
        self.labels = RowSets([torch.cat(rows[k::count]) for k in range(count)], sum(sizes))


def _triangle(x: Tensor) -> Tensor:
    return torch.linalg.qr(x, mode="r").R


def _positive_part(matrix: Tensor) -> Tensor:
    """With few known positives the linearised step overshoots. This much damping prevents it."""
    values, vectors = torch.linalg.eigh(matrix)
    return (vectors * values.clamp_min(0)) @ vectors.T
