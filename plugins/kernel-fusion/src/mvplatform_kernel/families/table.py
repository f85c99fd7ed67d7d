"""All views side by side, for the families that look at single columns."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from mvplatform import Dataset, Part, View
from mvplatform_kernel.geometry import TINY, inverse_deviation

MAX_CELLS = 40_000_000
MAX_SPARSE_COLUMNS = 2048
SKEWED = 1.0


class Columns(Part):
    """A view's standardised columns, then the logarithms of those with a long upper tail.

    Of a sparse view it takes the most frequent columns. A row that lacks the view gets zeros.
    """

    kept: Tensor
    skewed: Tensor
    low: Tensor
    knee: Tensor
    """How far above the least value the logarithm begins to compress."""
    mean: Tensor
    scale: Tensor

    def fit(self, view: View, limit: int, device: torch.device) -> None:
        kept = np.arange(view.features)
        if view.is_sparse:
            counts = np.bincount(view.values.indices, minlength=view.features)
            kept = np.argsort(-counts, kind="stable")[: min(limit, MAX_SPARSE_COLUMNS)]
        self.keep(kept=torch.tensor(kept, device=device))
        x = self._cells(view)
        low = x.amin(0)
        z = (x - low) / (x.amax(0) - low).clamp(min=TINY**2)
        deviation, mean = torch.std_mean(z, 0, correction=0)
        skew = z.sub_(mean).div_(deviation.clamp(min=TINY)).pow_(3).mean(0)
        # A column that is mostly at its least value, such as a flag, gains nothing.
        skewed = ((skew > SKEWED) & ((x > low).float().mean(0) > 0.5)).nonzero()[:, 0]
        knee = x[:, skewed].median(0).values - low[skewed]
        self.keep(skewed=skewed, low=low[skewed], knee=knee / 2)
        deviation, mean = torch.std_mean(self._with_logarithms(x).double(), 0, correction=0)
        self.keep(mean=mean.float(), scale=inverse_deviation(deviation, mean).float())

    def forward(self, view: View, rows: int) -> Tensor:
        table = self.mean.new_zeros(rows, len(self.mean))
        table[view.rows] = (self._with_logarithms(self._cells(view)) - self.mean).mul_(self.scale)
        return table

    def _cells(self, view: View) -> Tensor:
        values = view.values
        if len(self.kept) < view.features or view.is_sparse:
            values = values[:, self.kept.cpu().numpy()]
        return torch.tensor(values.toarray() if view.is_sparse else values, device=self.kept.device)

    def _with_logarithms(self, x: Tensor) -> Tensor:
        return torch.cat([x, ((x[:, self.skewed] - self.low) / self.knee).asinh()], 1)


class Table(Part):
    """(rows, columns): the `Columns` of all views."""

    def __init__(self, views: int) -> None:
        super().__init__()
        self.views = torch.nn.ModuleList(Columns() for _ in range(views))

    def fit(self, data: Dataset, device: torch.device) -> Tensor:
        limit = max(1, MAX_CELLS // (len(data) * len(data.views)))
        for columns, view in zip(self.views.children(), data.views, strict=False):
            assert isinstance(columns, Columns)
            if len(view.rows):
                columns.fit(view, limit, device)
        return self(data)

    def forward(self, data: Dataset) -> Tensor:
        pairs = zip(self.views, data.views, strict=False)
        return torch.cat([one(view, len(data)) for one, view in pairs if hasattr(one, "kept")], 1)

    def blocks(self, data: Dataset) -> Iterator[Tensor]:
        for rows in np.array_split(np.arange(len(data)), 1 + len(data) // 2048):
            yield self(data.take(rows))
