"""Rows of a data set as tensors on a device."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvplatform.data.dataset import Dataset, View
from mvplatform.errors import UserError

MAX_DENSIFIED_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch of B rows with s views, as tensors. Absent views are left out, not filled in."""

    rows: Tensor
    """(B,): row numbers in the data that the batch was cut from."""
    views: list[Tensor]
    """For each view, the (observed, features) rows that have it. There may be none."""
    positions: list[Tensor]
    """For each view, the (observed,) positions of those rows in the batch."""
    present: Tensor
    """(B, s) float: 1 where the view is observed."""
    observed: np.ndarray
    """`present` as a NumPy bool array, which can be read without waiting for a GPU."""
    labels: Tensor | None = None
    """(B, labels) float: 0 where unknown."""
    known: Tensor | None = None
    """(B, labels) float: 1 where the label is known, and 0 where it is not."""
    fitted: bool = False
    """Whether these are rows that the model is fitted on, as opposed to new rows."""
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)
    """A cache for what a part derives from these rows, so that it need not do so every epoch."""

    @classmethod
    def of(cls, data: Dataset, device: torch.device | str = "cpu", fitted: bool = False) -> Batch:
        """Make one batch of all the rows of a data set."""

        def floats(array: np.ndarray) -> Tensor:
            return torch.from_numpy(np.require(array, np.float32, ["C", "W"])).to(device)

        return cls(
            rows=torch.arange(len(data), device=device),
            views=[floats(_dense(view)) for view in data.views],
            positions=[torch.tensor(view.rows, device=device) for view in data.views],
            present=floats(data.present),
            observed=data.present,
            labels=floats(data.labels.values) if data.labels else None,
            known=floats(data.labels.known) if data.labels else None,
            fitted=fitted,
        )

    def __len__(self) -> int:
        return len(self.observed)

    def take(self, rows: np.ndarray) -> Batch:
        """Return a new batch of the rows at these positions."""
        if "offsets" not in self.memo:
            self.memo["offsets"] = self.observed.cumsum(0) - 1
        observed = self.observed[rows]
        positions = [np.flatnonzero(column) for column in observed.T]
        offsets = [self.memo["offsets"][rows[at], view] for view, at in enumerate(positions)]
        pieces = [rows, *positions, *offsets]
        index, *moved = self.index(np.concatenate(pieces)).split([len(piece) for piece in pieces])
        count = len(self.views)
        return Batch(
            rows=self.rows[index],
            views=[x.index_select(0, at) for x, at in zip(self.views, moved[count:], strict=True)],
            positions=moved[:count],
            present=self.present[index],
            observed=observed,
            labels=None if self.labels is None else self.labels[index],
            known=None if self.known is None else self.known[index],
            fitted=self.fitted,
        )

    def index(self, positions: np.ndarray) -> Tensor:
        """Turn a NumPy array of positions into a tensor on the batch's device."""
        return torch.from_numpy(positions).to(self.rows.device, non_blocking=True)

    def shared(self, first: int, second: int) -> Tensor:
        """The positions of the rows that have both views."""
        if (first, second) not in self.memo:
            both = self.observed[:, first] & self.observed[:, second]
            self.memo[first, second] = self.index(np.flatnonzero(both))
        return self.memo[first, second]

    def pairs(self) -> list[tuple[int, int, Tensor]]:
        """Each pair of views v < w that at least two rows share, with those rows' positions."""
        pairs = [(v, w, self.shared(v, w)) for v, w in combinations(range(len(self.views)), 2)]
        return [pair for pair in pairs if len(pair[2]) > 1]

    def spread(self, per_view: list[Tensor]) -> Tensor:
        """Stack each view's (observed, h) tensor into (B, s, h), with 0 for absent views."""
        count = len(self.views)
        if "slots" not in self.memo:
            slots = [at * count + view for view, at in enumerate(self.positions)]
            self.memo["slots"] = torch.cat(slots)
        stacked = torch.cat(per_view)
        spread = stacked.new_zeros(len(self) * count, stacked.shape[1])
        return spread.index_copy_(0, self.memo["slots"], stacked).view(len(self), count, -1)


def _dense(view: View) -> np.ndarray:
    if not view.is_sparse:
        return view.values
    cells = len(view.rows) * view.features
    if cells > MAX_DENSIFIED_CELLS:
        raise UserError(
            f"The sparse view {view.name!r} ({len(view.rows):,} x {view.features:,}) would take "
            f"{cells * 4 / 1e9:.1f} GB as a dense matrix. Add the transform `pca` to narrow it."
        )
    return view.values.toarray()
