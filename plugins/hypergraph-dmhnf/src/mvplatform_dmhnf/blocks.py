"""A loss over all rows and labels, in the memory of a few rows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_BLOCK_CELLS = 1 << 17


def summed_in_blocks(
    cost: Callable[..., Tensor], variables: Sequence[Tensor], constants: Sequence[Tensor]
) -> Tensor:
    """`cost(*variables, *constants)`, a sum over rows, with its gradient in the variables.

    Each block is differentiated at once, so its dozens of temporaries stay in the CPU's cache
    and are not kept for the backward pass.
    """
    rows, first = max(1, _BLOCK_CELLS // variables[0].shape[1]), variables[0]
    if not (first.is_cpu and first.requires_grad) or len(first) <= rows:
        return cost(*variables, *constants)
    total, gradients = first.new_zeros(()), [torch.empty_like(x) for x in variables]
    for at in (slice(start, start + rows) for start in range(0, len(first), rows)):
        block = [x[at].detach().requires_grad_() for x in variables]
        value = cost(*block, *(x[at] for x in constants))
        total += value.detach()
        for whole, part in zip(gradients, torch.autograd.grad(value, block), strict=True):
            whole[at] = part
    tangent = torch.stack(
        [x.flatten() @ g.flatten() for x, g in zip(variables, gradients, strict=True)]
    ).sum()
    return total + (tangent - tangent.detach())
