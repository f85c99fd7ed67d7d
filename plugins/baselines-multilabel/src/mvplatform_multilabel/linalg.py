"""Nuclear norms of many small matrices. All expect double precision."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional

Map = Callable[[Tensor], Tensor]

_SIZE_RATIO = 1.15
"""Sets of rows whose sizes are within this ratio share a batch."""


def shrink(x: Tensor, threshold: float) -> Tensor:
    """Singular value thresholding: U max(S - threshold, 0) V', where x = U S V'."""
    return _rescaled(x, lambda values: torch.where(values > threshold, 1 - threshold / values, 0))


def polar(x: Tensor, cutoff: float) -> Tensor:
    """U V' over the singular values from `cutoff` up: a subgradient of the nuclear norm."""
    return _rescaled(x, lambda values: torch.where(values >= cutoff, 1 / values, 0))


def nuclear_norm(x: Tensor) -> Tensor:
    """The sum of the singular values, over all matrices of a batch."""
    wide = x if x.shape[-2] <= x.shape[-1] else x.mT
    return torch.linalg.eigvalsh(wide @ wide.mT).clamp_min(0).sqrt().sum()


def _rescaled(x: Tensor, factors: Map) -> Tensor:
    """U (S factors(S)) V'. The smaller Gram matrix gives it several times faster than an SVD."""
    if x.shape[-2] > x.shape[-1]:
        return _rescaled(x.mT, factors).mT
    squares, vectors = torch.linalg.eigh(x @ x.mT)
    return (vectors * factors(squares.clamp_min(0).sqrt())[..., None, :]) @ vectors.mT @ x


class RowSets:
    """Sets of the rows of a matrix x, such as each label's positives. They may overlap.

    Sets of like size are padded with rows of zeros, which change no singular value, and go
    through a function as one batch. Empty sets are skipped.
    """

    def __init__(self, sets: Sequence[Tensor], rows: int) -> None:
        ordered = sorted((x for x in sets if len(x)), key=len)
        alike = groupby(ordered, lambda x: int(math.log(len(x), _SIZE_RATIO)))
        self.batches = [
            torch.nn.utils.rnn.pad_sequence(list(group), batch_first=True, padding_value=rows)
            for _, group in alike
        ]

    def nuclear_norm(self, x: Tensor) -> Tensor:
        """sum_k |x_k|_*."""
        return sum((nuclear_norm(blocks) for _, blocks in self._blocks(x)), x.new_zeros(()))

    def apply(self, function: Map, x: Tensor) -> Tensor:
        """The sum of function(x_k) over the sets, each placed at its own rows."""
        total = x.new_zeros(len(x) + 1, x.shape[1])
        for index, blocks in self._blocks(x):
            total.index_add_(0, index.flatten(), function(blocks).flatten(0, 1))
        return total[:-1]

    def _blocks(self, x: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        padded = functional.pad(x, (0, 0, 0, 1))
        return ((index, functional.embedding(index, padded)) for index in self.batches)
