"""Plain layers that tolerate a view with one row, or none, in a batch."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from mvplatform.components.batch import Batch


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation that uses its running statistics for fewer than two rows."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        mean, variance = self.running_mean, self.running_var
        assert mean is not None and variance is not None
        # Copies, because a later call in the same step would change what backward reads.
        return functional.batch_norm(x, mean.clone(), variance.clone(), self.weight, self.bias)


class Dropout(nn.Dropout):
    """Dropout whose mask is several times cheaper to draw on the CPU than torch's."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        # Torch draws one number per cell; each 64-bit draw here serves four.
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape)
        kept = torch.ge(draws, int(self.p * 65536) - 32768, out=torch.empty_like(x))
        return x * kept.div_(1 - self.p)


def mlp(
    widths: Sequence[int], norm: bool = False, dropout: float = 0.0, input_dropout: float = 0.0
) -> nn.Sequential:
    """Build a multilayer perceptron whose `widths` run from the input's to the output's.

    Between two linear layers come batch normalisation if `norm` is set, a ReLU, and dropout.
    """
    layers: list[nn.Module] = [Dropout(input_dropout)] if input_dropout else []
    for depth, (before, after) in enumerate(pairwise(widths)):
        if depth:
            layers += [BatchNorm(before)] if norm else []
            layers += [nn.ReLU(inplace=True)]
            layers += [Dropout(dropout)] if dropout else []
        layers.append(nn.Linear(before, after))
    return nn.Sequential(*layers)


class PerView(nn.ModuleList):
    """One module for each view, applied to that view's observed rows alone."""

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Apply each module to its own view's tensor, such as those of `batch.views`."""
        return [module(x) for module, x in zip(self, inputs, strict=True)]

    def encode(self, batch: Batch) -> Tensor:
        """Encode a batch's views into one (B, s, h) tensor, which is 0 for absent views."""
        return batch.spread(self(batch.views))
