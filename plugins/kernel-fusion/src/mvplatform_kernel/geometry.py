"""The maps from a view's features to the points between which distances are taken."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Part
from mvplatform_kernel.rows import BLOCK_ROWS, Rows, SparseRows

Scaling = Literal["standard", "cosine", "whitened", "tfidf"]
WHITENED_DIMS = 128
TINY = 1e-12


class SparsePoints(NamedTuple):
    """The points scale * (row - centre), which would be dense if they were written out."""

    rows: SparseRows
    centre: Tensor
    unit: bool
    """Whether the scale gives each point the length 1. Otherwise it is 1."""

    def measures(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of each point: (row - centre / 2) . centre, the scale, and the squared length."""
        rows = self.rows
        along = (rows @ self.centre[:, None])[:, 0] - self.centre.square().sum() / 2
        squares = (rows.row_sums(rows.values.square()) - 2 * along).clamp(min=0)
        scale = torch.where(squares > TINY, squares.rsqrt(), 0) if self.unit else squares**0
        return along, scale, squares * scale.square()


Points = Tensor | SparsePoints


class Geometry(Part):
    """Maps (rows, features) to points z. With u = sign(x) |x|^power, and unit(u) = u / |u|:

    standard:  z = (u - mean) / deviation
    cosine:    z = unit(unit(u) - mean)
    tfidf:     the same for u * (1 - log of the share of rows in which the column is not zero)
    whitened:  z = unit((u - mean) V / sqrt(s)), for the leading singular vectors and values V, s
    """

    peak: Tensor
    """The largest fitted value. Dividing by it keeps squares within the range of float32."""
    power: Tensor
    rarity: Tensor
    """(features,): the factors of `tfidf`. No other scaling has them."""
    unit_before: Tensor
    mean: Tensor
    axes: Tensor
    """(features, dims), or (features,) where it only scales each column."""
    unit_after: Tensor

    def fit(self, x: Rows, power: float, scaling: Scaling) -> Points:
        """Fit the map to these rows, and give their points."""
        cells = x if isinstance(x, Tensor) else functional.pad(x.values, (0, 1))
        peak = cells.abs().max()
        self.keep(
            peak=torch.where(peak > 0, peak, 1),
            power=peak.new_tensor(power),
            unit_before=peak.new_tensor(scaling in ("cosine", "tfidf")),
            unit_after=peak.new_tensor(scaling != "standard"),
        )
        if scaling == "tfidf":
            used = (
                (x != 0).float().mean(0) if isinstance(x, Tensor) else x.column_means(x.values**0)
            )
            self.keep(rarity=1 - ((used * len(x) + 1) / (len(x) + 1)).log())
        u = self._compress(x)
        deviation, mean = moments(u)
        axes = torch.ones_like(mean)
        if scaling == "standard":
            axes = inverse_deviation(deviation, mean)
            # A rare flag would outweigh all other columns. Each counts as if half the rows had it.
            size = (deviation.square() + mean.square()) / mean.abs().clamp(min=TINY**2)
            axes = torch.where(_flags(x) & (axes > 0), 2 / size, axes)
        elif scaling == "whitened":
            strengths, axes = _leading_axes(u, mean)
            axes = axes * torch.where(strengths > 1e-6 * strengths[0], strengths.rsqrt(), 0)
        self.keep(mean=mean, axes=axes.contiguous())
        return self._place(u)

    def forward(self, x: Rows) -> Points:
        return self._place(self._compress(x))

    def sparse_points(self, rows: SparseRows) -> SparsePoints:
        """The points of rows that are compressed and scaled already."""
        return SparsePoints(rows, self.mean * self.axes, bool(self.unit_after))

    def _place(self, u: Rows) -> Points:
        if isinstance(u, Tensor):
            z = (u - self.mean) @ self.axes if self.axes.ndim == 2 else (u - self.mean) * self.axes
        elif self.axes.ndim == 2:
            z = u @ self.axes - self.mean.float() @ self.axes
        else:
            return self.sparse_points(u.holding(u.values * self.axes[u.columns]))
        return functional.normalize(z) if self.unit_after else z

    def _compress(self, x: Rows) -> Rows:
        cells = x if isinstance(x, Tensor) else x.values
        u = (cells / self.peak).abs_().pow_(float(self.power)).copysign_(cells)
        if hasattr(self, "rarity"):
            u *= self.rarity if isinstance(x, Tensor) else self.rarity[x.columns]
        if isinstance(x, Tensor):
            return u.div_(u.norm(dim=1, keepdim=True).clamp(min=TINY)) if self.unit_before else u
        lengths = x.row_sums(u.square()).sqrt().clamp(min=TINY)
        return x.holding(u / lengths[x.rows] if self.unit_before else u)


def moments(x: Rows) -> tuple[Tensor, Tensor]:
    """Each column's deviation and mean."""
    if isinstance(x, Tensor):
        return torch.std_mean(x, 0, correction=0)
    mean = x.column_means(x.values)
    return (x.column_means(x.values.square()) - mean.square()).clamp(min=0).sqrt(), mean


def _flags(x: Rows) -> Tensor:
    """(features,): the columns that hold only 0 and 1."""
    if isinstance(x, Tensor):
        return ((x == 0) | (x == 1)).all(0)
    return x.column_means((x.values != 1).double()) == 0


def inverse_deviation(deviation: Tensor, mean: Tensor) -> Tensor:
    """The factors that standardise columns, and 0 for those that are constant."""
    return torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation, 0)


def _leading_axes(u: Rows, mean: Tensor) -> tuple[Tensor, Tensor]:
    """The leading singular values and right singular vectors of u - mean."""
    dims = min(WHITENED_DIMS, len(u), len(mean))
    if isinstance(u, Tensor):
        return torch.svd_lowrank(u - mean, dims)[1:]
    # The same randomised iteration, with every factorisation on the short side of the matrix.
    basis = torch.randn(len(u), dims, device=mean.device)
    for _ in range(2):
        image = u @ (u.transposed @ (basis - basis.mean(0)))
        basis = torch.linalg.qr(image - image.mean(0))[0]
    axes = u.transposed @ (basis - basis.mean(0))
    squares, rotation = torch.linalg.eigh((axes.T @ axes).double())
    strengths = torch.where(squares > 1e-6 * squares[-1], squares, 0).sqrt().flip(0).float()
    return strengths, axes @ rotation.flip(1).float() / strengths.clamp(min=TINY)


def squared_distances(points: Points, others: Points) -> Tensor:
    if isinstance(points, Tensor):
        assert isinstance(others, Tensor)
        distances = torch.addmm(others.square().sum(1), points, others.T, alpha=-2)
        return distances.add_(points.square().sum(1, keepdim=True)).clamp_(min=0)
    assert isinstance(others, SparsePoints)
    along, scale, squares = (one[:, None] for one in points.measures())
    their_along, their_scale, their_squares = others.measures()
    distances = along.new_empty(len(along), len(their_along), dtype=torch.float32)
    for start in range(0, len(along), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        products = points.rows.products(others.rows, start).sub_(along[block]).sub_(their_along)
        products.mul_(-2 * scale[block]).mul_(their_scale)
        distances[block] = products.add_(squares[block]).add_(their_squares)
    return distances.clamp_(min=0)
