"""The features of one view whose inner products are its linear and its Gaussian kernel."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mvplatform import Part

KNOTS = 256
_BLOCK_CELLS = 1 << 22


class Basis(Part):
    """Maps (rows, features) to two centred blocks, each with a mean squared length of 1.

    A dense column becomes the normal score of its rank, so its unit, its skew and its outliers do
    not matter. `linear` holds the leading principal components z of those. `smooth` holds the
    Nystrom features of exp(-|z - z'|^2 / mean |z - z'|^2).
    """

    knots: Tensor
    """(features, knots): sorted training values, or none for a sparse view."""
    axes: Tensor
    centre: Tensor
    landmarks: Tensor
    smooth_axes: Tensor
    smooth_centre: Tensor

    def fit(self, values: Any, rank: int, device: torch.device) -> None:
        """Learn from these rows, which are in random order."""
        from sklearn.utils.extmath import randomized_svd

        knots = np.zeros((0, 0), np.float32)
        if not sparse.issparse(values):
            count = min(KNOTS, len(values))
            knots = np.sort(values, 0)[np.linspace(0, len(values) - 1, count).round().astype(int)]
        self.keep(knots=torch.tensor(np.ascontiguousarray(knots.T), device=device))
        x = values.astype(float) if sparse.issparse(values) else self._scores(values).cpu().numpy()
        mean = x.mean(0)
        x = x if sparse.issparse(x) else x - mean
        _, strengths, axes = randomized_svd(x, min(rank, *x.shape), n_iter=2, random_state=0)
        axes = axes[strengths > 1e-6].T
        z = x @ axes
        axes, z = (_to_unit(z - z.mean(0)) * part for part in (axes, z - z.mean(0)))
        kept = {"axes": axes, "centre": mean @ axes, "landmarks": z[:rank]}
        self.keep(**{name: torch.tensor(array, device=device) for name, array in kept.items()})

        strengths, directions = torch.linalg.eigh(self._gaussian(self.landmarks))
        whitening = (directions * strengths.clamp_min(1e-12).rsqrt())[:, strengths > 1e-4]
        smooth = self._gaussian(torch.tensor(z, device=device)) @ whitening
        scale = _to_unit(smooth - smooth.mean(0))
        self.keep(smooth_axes=scale * whitening, smooth_centre=scale * smooth.mean(0))

    @property
    def widths(self) -> list[int]:
        return [self.axes.shape[1], self.smooth_axes.shape[1]]

    def forward(self, values: Any) -> Tensor:
        """(rows, the sum of `widths`)."""
        if sparse.issparse(values):
            z = self.axes.new_tensor(values @ self.axes.cpu().numpy())
        else:
            blocks = np.array_split(values, 1 + values.size // _BLOCK_CELLS)
            z = torch.cat([self._scores(block) @ self.axes for block in blocks])
        z = z - self.centre
        return torch.cat([z, self._gaussian(z) @ self.smooth_axes - self.smooth_centre], 1)

    def _scores(self, values: np.ndarray) -> Tensor:
        columns = self.knots.new_tensor(values).T.contiguous()
        below, up_to = (torch.searchsorted(self.knots, columns, right=x) for x in (False, True))
        return torch.special.ndtri((below + up_to + 1).double() / (2 * self.knots.shape[1] + 2)).T

    def _gaussian(self, z: Tensor) -> Tensor:
        return torch.exp(-torch.cdist(z, self.landmarks).square() / 2)


def _to_unit(centred: Any) -> float:
    """The factor that gives these rows a mean squared length of 1, or 0 if they are all alike."""
    size = float((centred**2).sum()) / len(centred)
    return size**-0.5 if size > 1e-12 else 0.0
