"""Linear layers so wide that finding memory for their gradient costs more than computing it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import Fitting, Part

MIN_WIDE_WEIGHTS = 500_000


class WideLinear(Part):
    """A linear layer whose weight gradient goes into the same memory at every step on the CPU.

    Autograd takes fresh pages from the system for each large gradient, which is a third of an
    epoch at DICNet's published size. `backward()` sets or adds to `weight.grad` as usual, but
    `torch.autograd.grad` does not see the weight.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self._memory: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu:
            return _Product.apply(x, self.weight, self) + self.bias
        return functional.linear(x, self.weight, self.bias)

    def add_gradient(self, upstream: Tensor, x: Tensor) -> None:
        if self.weight.grad is None:
            self.weight.grad = self._memory = torch.mm(upstream.T, x, out=self._memory)
        else:
            self.weight.grad.addmm_(upstream.T, x)

    def finish(self, fitting: Fitting) -> None:
        self._memory = None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, layer: WideLinear) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.layer = layer
        return _times(x, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, None, None]:
        (x, weight), (upstream,) = ctx.saved_tensors, gradients
        ctx.layer.add_gradient(upstream, x)
        return _times(upstream, weight.T) if ctx.needs_input_grad[0] else None, None, None


def _times(x: Tensor, weight: Tensor) -> Tensor:
    """x weight'. With few rows, oneDNN takes a quarter less time than the default BLAS."""
    if torch.backends.mkldnn.is_available() and x.dtype == torch.float32 and len(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
    return x @ weight.T


def reuse_gradient_memory(model: nn.Module) -> None:
    """Make a `WideLinear` of each large linear layer, with the same parameters and names."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and layer.weight.numel() >= MIN_WIDE_WEIGHTS:
            model.set_submodule(name, WideLinear(layer))
