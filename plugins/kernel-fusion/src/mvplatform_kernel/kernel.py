"""The kernel of one view: a map of its features, and a Gaussian on the distances there."""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mvplatform import Part

Scaling = Literal["standard", "cosine", "whitened"]
WHITENED_DIMS = 128
TINY = 1e-12


class Choice(NamedTuple):
    """All that is chosen for one view."""

    power: float = 1.0
    scaling: Scaling = "standard"
    bandwidth: float = 0.5
    ridge: float = 1.0


def dense(values: Any, rows: np.ndarray, device: torch.device) -> Tensor:
    """These rows of an array, a sparse matrix or a tensor, as a tensor on the device."""
    block = values[rows]
    return torch.as_tensor(block.toarray() if sparse.issparse(block) else block, device=device)


class Geometry(Part):
    """Maps (rows, features) to points z. With u = sign(x) |x|^power, and unit(u) = u / |u|:

    standard:  z = (u - mean) / deviation
    cosine:    z = unit(unit(u) - mean)
    whitened:  z = unit((u - mean) V / sqrt(s)), for the leading singular vectors and values V, s
    """

    peak: Tensor
    """The largest fitted value. Dividing by it keeps squares within the range of float32."""
    power: Tensor
    unit_before: Tensor
    mean: Tensor
    axes: Tensor
    """(features, dims), or (features,) where it only scales each column."""
    unit_after: Tensor

    def fit(self, x: Tensor, power: float, scaling: Scaling) -> "Geometry":
        peak = x.abs().max()
        self.keep(
            peak=torch.where(peak > 0, peak, 1),
            power=x.new_tensor(power),
            unit_before=x.new_tensor(scaling == "cosine"),
            unit_after=x.new_tensor(scaling != "standard"),
        )
        u = self._compress(x)
        deviation, mean = torch.std_mean(u, 0, correction=0)
        axes = torch.ones_like(mean)
        if scaling == "standard":
            axes = torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation, 0)
        elif scaling == "whitened":
            _, strengths, axes = torch.svd_lowrank(u - mean, min(WHITENED_DIMS, *u.shape))
            axes = axes * torch.where(strengths > 1e-6 * strengths[0], strengths.rsqrt(), 0)
        self.keep(mean=mean, axes=axes.contiguous())
        return self

    def forward(self, x: Tensor) -> Tensor:
        u = self._compress(x) - self.mean
        z = u @ self.axes if self.axes.ndim == 2 else u * self.axes
        return torch.where(self.unit_after > 0, functional.normalize(z), z)

    def _compress(self, x: Tensor) -> Tensor:
        u = (x / self.peak).abs_().pow_(self.power).copysign_(x)
        return u.div_(u.norm(dim=1, keepdim=True).clamp(min=TINY) ** self.unit_before)


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    lengths = others.square().sum(1)
    distances = torch.addmm(lengths, points, others.T, alpha=-2)
    return distances.add_(points.square().sum(1, keepdim=True)).clamp_(min=0)


def gaussian(distances: Tensor, width: Tensor) -> Tensor:
    """exp(-distances / width), less the mean of each row."""
    values = (distances / -width.clamp(min=TINY)).exp_()
    return values.sub_(values.mean(1, keepdim=True))


class Kernel(Part):
    """k(x, x') = exp(-|z - z'|^2 / (bandwidth * mean |z - z'|^2)), centred on m landmark rows."""

    landmarks: Tensor
    width: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.geometry = Geometry()

    def fit(self, x: Tensor, choice: Choice) -> Tensor:
        """Take these rows as the landmarks, and give their (m, m) kernel matrix."""
        points = self.geometry.fit(x, choice.power, choice.scaling)(x)
        distances = squared_distances(points, points).fill_diagonal_(0)
        width = choice.bandwidth * distances.mean()
        gram = gaussian(distances, width)
        self.keep(landmarks=points, width=width, offsets=gram.mean(0))
        return gram.sub_(self.offsets)

    def forward(self, x: Tensor) -> Tensor:
        """(rows, m): the kernel between these rows and the landmarks."""
        distances = squared_distances(self.geometry(x), self.landmarks)
        return gaussian(distances, self.width).sub_(self.offsets)
