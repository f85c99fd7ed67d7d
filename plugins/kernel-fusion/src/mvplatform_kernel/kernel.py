"""The kernel of one view: a Gaussian on the distances between its points."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from mvplatform import Part
from mvplatform_kernel.geometry import TINY, Geometry, Points, Scaling, squared_distances
from mvplatform_kernel.rows import Rows, SparseRows, on_device


class Choice(NamedTuple):
    """All that is chosen for one view."""

    power: float = 1.0
    scaling: Scaling = "standard"
    bandwidth: float = 0.5
    ridge: float = 1.0


def gaussian(distances: Tensor, width: Tensor) -> Tensor:
    """exp(-distances / width), less the mean of each row."""
    values = (distances / -width.clamp(min=TINY)).clamp_(min=-40).exp_()
    return values.sub_(values.mean(1, keepdim=True))


class Kernel(Part):
    """k(x, x') = exp(-|z - z'|^2 / (bandwidth * mean |z - z'|^2)), centred on m landmark rows."""

    landmarks: Tensor
    """(m, dims) points or, beside `columns` and `starts`, the values of sparse ones."""
    columns: Tensor
    starts: Tensor
    width: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.geometry = Geometry()

    def fit(self, x: Rows, choice: Choice) -> Tensor:
        """Take these rows as the landmarks, and give their (m, m) kernel matrix."""
        points = self.geometry.fit(x, choice.power, choice.scaling)
        if isinstance(points, Tensor):
            self.keep(landmarks=points)
        else:
            rows = points.rows
            self.keep(landmarks=rows.values, columns=rows.columns, starts=rows.starts)
        distances = squared_distances(points, points).fill_diagonal_(0)
        width = choice.bandwidth * distances.mean()
        gram = gaussian(distances, width)
        self.keep(width=width, offsets=gram.mean(0))
        return gram.sub_(self.offsets)

    def forward(self, values: Any) -> Tensor:
        """(rows, m): the kernel between these rows and the landmarks."""
        return self.similarities(self.distances(values)).sub_(self.offsets)

    def distances(self, values: Any) -> Tensor:
        return squared_distances(self.points(values), self._landmarks())

    def similarities(self, distances: Tensor) -> Tensor:
        return gaussian(distances, self.width)

    def points(self, values: Any) -> Points:
        """New rows take the form of the fitted ones, which were sparse if the mean is float64."""
        mean = self.geometry.mean
        return self.geometry(on_device(values, mean.device, mean.dtype == torch.float64))

    def _landmarks(self) -> Points:
        if self.landmarks.ndim == 2:
            return self.landmarks
        rows = SparseRows(self.landmarks, self.columns, self.starts, len(self.geometry.mean))
        return self.geometry.sparse_points(rows)
