"""A view's rows on the device: a dense tensor or, where most cells are zero, only the others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mvplatform import Dataset

MAX_SPARSE_SHARE = 0.08
"""Above this share of non-zero cells, dense products are faster."""
BLOCK_ROWS = 256


@dataclass(frozen=True)
class SparseRows:
    """A matrix as its non-zero values, row after row.

    It holds plain tensors, which every device multiplies and a model can save. A view's values
    are float64, since a mean is subtracted only after the products, where digits cancel.
    """

    values: Tensor
    columns: Tensor
    starts: Tensor
    """(rows + 1,): where each row's values begin."""
    features: int

    @staticmethod
    def of(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> "SparseRows":
        """From cells in any order."""
        order = rows.argsort(stable=True)
        starts = functional.pad(rows.bincount(minlength=shape[0]).cumsum(0), (1, 0))
        return SparseRows(values[order], columns[order], starts, shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def rows(self) -> Tensor:
        """The row of each value."""
        return torch.repeat_interleave(self.starts.diff())

    @cached_property
    def transposed(self) -> "SparseRows":
        return SparseRows.of(self.columns, self.rows, self.values, (self.features, len(self)))

    def holding(self, values: Tensor) -> "SparseRows":
        return replace(self, values=values)

    def row_sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self)).index_add_(0, self.rows, values)

    def column_means(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.features).index_add_(0, self.columns, values) / len(self)

    def __matmul__(self, table: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns,
            table.contiguous(),
            self.starts[:-1],
            mode="sum",
            per_sample_weights=self.values.to(table.dtype),
        )

    def products(self, others: "SparseRows", start: int) -> Tensor:
        """(block, others): the inner products of the block of rows that begins at `start`."""
        starts = self.starts[start : start + BLOCK_ROWS + 1]
        cells = slice(*starts[[0, -1]].tolist())
        # The block is laid out over the columns that it uses. All others share one row of zeros.
        used, positions = self.columns[cells].unique(return_inverse=True)
        table = self.values.new_zeros(len(used) + 1, len(starts) - 1)
        table[positions, self.rows[cells] - start] = self.values[cells]
        lookup = used.new_full((self.features,), len(used))
        lookup[used] = torch.arange(len(used), device=used.device)
        return (replace(others, columns=lookup[others.columns]) @ table).T


Rows = Tensor | SparseRows


def filled_share(values: Any) -> float:
    """The share of the cells of an array, a sparse matrix or a tensor that are not zero."""
    filled = np.count_nonzero(values) if isinstance(values, np.ndarray) else (values != 0).sum()
    return float(filled) / max(1, int(np.prod(values.shape)))


def compacted(data: Dataset, like: Dataset | None = None) -> Dataset:
    """With each view in the form that suits its share of zeros, however it was stored."""
    views = []
    for view, model in zip(data.views, (like or data).views, strict=True):
        values = view.values
        if model.is_sparse if like else filled_share(values) <= MAX_SPARSE_SHARE:
            values = sparse.csr_array(values)
        elif view.is_sparse:
            values = values.toarray()
        views.append(replace(view, values=values))
    return replace(data, views=tuple(views))


def on_device(values: Any, device: torch.device, as_sparse: bool | None = None) -> Rows:
    """An array, a sparse matrix or a tensor as rows, by default in the form that it has."""
    if not (sparse.issparse(values) if as_sparse is None else as_sparse):
        return torch.as_tensor(
            values.toarray() if sparse.issparse(values) else values, device=device
        )
    matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    arrays = (matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64))
    cells, columns, starts = (torch.as_tensor(array, device=device) for array in arrays)
    return SparseRows(cells, columns, starts, matrix.shape[1])
