"""Complete views for the methods that know no missing ones."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Part
from mvplatform.data import check_bytes
from mvplatform.nn import squared_distances

_CENTRED = 1e-4
"""A mean shorter than this share of a typical row is the rounding error of a centred view."""


@dataclass(frozen=True)
class FilledView:
    """The m rows of a view as X = E points, where all filled rows share one point.

    E is the 0/1 matrix that sends each row to its point. With half of the rows filled, a kernel
    of the points takes a quarter of the memory, and an eighth of the time to factorise.
    """

    points: Tensor
    """(p, d): the observed rows, and then the mean if any row is filled. Each has unit length."""
    index: Tensor
    """(m,): the point of each row, so that E x is `x[index]`."""

    def distances(self, points: Tensor) -> Tensor:
        """Squared, from its points to these, in the double precision that a narrow kernel needs."""
        return squared_distances(self.points.double(), points.double())

    def pool(self, x: Tensor) -> Tensor:
        """(m, ...) -> (p, ...): E' x, the sum over the rows of each point."""
        return x.new_zeros(len(self.points), *x.shape[1:]).index_add_(0, self.index, x)


class Filling(Part):
    """Fills a missing view with its mean in training, and scales each view's rows to length 1."""

    means: Tensor

    def fit(self, batch: Batch) -> None:
        means = [x.mean(0) for x in batch.views]
        # Scaled to unit length, a rounding error would point in an arbitrary direction.
        kept = [
            mean * (mean.norm() > _CENTRED * x.norm(dim=1).mean())
            for mean, x in zip(means, batch.views, strict=True)
        ]
        self.keep(means=torch.cat(kept))

    def views(self, batch: Batch) -> list[FilledView]:
        means, views = self.means.split([x.shape[1] for x in batch.views]), []
        for x, rows, mean in zip(batch.views, batch.positions, means, strict=True):
            index = rows.new_full((len(batch),), len(x))
            index[rows] = torch.arange(len(x), device=rows.device)
            points = torch.cat([x, mean[None]]) if len(x) < len(batch) else x
            views.append(FilledView(functional.normalize(points), index))
        return views

    def joined(self, batch: Batch) -> Tensor:
        """(m, d + 1): the views side by side, and a column of ones."""
        rows, features = len(batch), len(self.means)
        check_bytes(
            f"{rows:,} rows of {features:,} joined features (the transform `pca` narrows them)",
            8 * rows * features,
        )
        return with_ones(torch.cat([view.points[view.index] for view in self.views(batch)], 1))


def with_ones(x: Tensor) -> Tensor:
    """(m, d) -> (m, d + 1), for an intercept."""
    return functional.pad(x, (0, 1), value=1.0)
