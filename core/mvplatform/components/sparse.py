"""Products of a fixed sparse matrix with dense tensors."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mvplatform.components.part import PRODUCT_TYPE

_BLOCKED_ROWS = 8192
_BLOCK_BYTES = 256


class SparseProduct:
    """Multiplies dense tensors by a fixed SciPy sparse matrix, with gradients.

    Call it on a tensor. The matrix is sorted and moved to that tensor's device only once.
    """

    def __init__(self, matrix: sparse.sparray) -> None:
        self.matrix = sparse.csr_array(matrix)
        self._placed: dict[tuple[Any, ...], tuple[Any, Tensor]] = {}

    def __call__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self, False)

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        if not self.matrix.nnz:
            return x.new_zeros(self.matrix.shape[transposed], x.shape[1])
        key = (x.device, x.dtype, transposed)
        if key not in self._placed:
            self._placed[key] = _edges(self.matrix.T.tocsr() if transposed else self.matrix, x)
        edges, weights = self._placed[key]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            return edges.matmul(x.contiguous(), input_value=weights)


def in_turn(x: Tensor, first: SparseProduct, second: SparseProduct) -> Tensor:
    """second(first(x)).

    On the CPU these products wait for memory. So a training step reads x in its product type, and a
    large x goes a few columns at a time, which stay in the cache.
    """
    if not x.is_cpu:
        return second(first(x))
    in_training = x.requires_grad and torch.is_grad_enabled() and x.dtype == torch.float32
    read = x.to(PRODUCT_TYPE.get()) if in_training else x
    if len(x) < _BLOCKED_ROWS:
        return second(first(read)).to(x)
    blocks = read.split(_BLOCK_BYTES // read.itemsize, 1)
    return torch.cat([second(first(block)) for block in blocks], 1).to(x)


class _Product(torch.autograd.Function):
    # EdgeIndex's own backward pass permutes the weights at every call; the transpose is at hand.
    @staticmethod
    def forward(ctx: Any, x: Tensor, product: SparseProduct, transposed: bool) -> Tensor:
        ctx.product, ctx.transposed = product, transposed
        return product.multiply(x, transposed)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradients[0], ctx.product, not ctx.transposed), None, None


def geometric() -> Any:
    """torch-geometric, which takes over a second to import and only graph models need."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script` is")  # Of layers that we do not use.
        import torch_geometric

    return torch_geometric


def _edges(matrix: sparse.csr_array, like: Tensor) -> tuple[Any, Tensor]:
    entries = matrix.sorted_indices().tocoo()
    # Where torch-sparse is installed, torch-geometric calls its CUDA kernel, which reads int64.
    index_type = np.int32 if like.is_cpu else np.int64
    index = torch.from_numpy(np.stack([entries.row, entries.col]).astype(index_type))
    edges = geometric().EdgeIndex(index.to(like.device), sparse_size=matrix.shape, sort_order="row")
    return edges, torch.tensor(entries.data, dtype=like.dtype, device=like.device)
