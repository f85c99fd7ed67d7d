"""Training in bfloat16. Weights, losses and whatever a layer hands on stay in float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mvplatform.components.loss import Loss
from mvplatform.components.part import PRODUCT_TYPE

MIN_WEIGHTS = 10_000
"""With fewer, `auto` leaves a layer in float32: its casts would cost more than they save."""
_PLAIN = (nn.Linear, nn.ReLU, nn.Identity, nn.Sequential)
_CPU_FLAGS = ("avx512_bf16", "amx_bf16")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Where it is emulated, it is several times slower."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    flags = torch.cpu.get_capabilities()
    return any(flags.get(name) for name in _CPU_FLAGS)


@contextmanager
def training_precision(setting: str, model: nn.Module, device: torch.device) -> Iterator[str]:
    """Run the model's linear layers under autocast while they train. It gives what is used.

    Autocast around a whole `forward` would hand bfloat16 to code that was written for float32,
    such as a sparse product or a plugin's own indexing.
    """
    stacks = list(_linear_stacks(model)) if setting != "float32" else []
    if setting == "auto":
        stacks = [x for x in stacks if has_bfloat16(device) and _weights(x) >= MIN_WEIGHTS]
    with ExitStack() as hooks:
        for stack in stacks:
            hooks.enter_context(stack.register_forward_pre_hook(_enter))
            hooks.enter_context(stack.register_forward_hook(_leave, always_call=True))
        product_type = torch.bfloat16 if stacks else torch.float32
        hooks.callback(PRODUCT_TYPE.reset, PRODUCT_TYPE.set(product_type))
        yield "bfloat16" if stacks else "float32"


def _linear_stacks(module: nn.Module) -> Iterator[nn.Module]:
    """The largest pieces that hold linear layers and nothing but plain layers between them."""
    if all(map(_is_plain, module.modules())):
        yield from [module] if _weights(module) else []
    elif not isinstance(module, Loss | nn.MultiheadAttention):
        for child in module.children():
            yield from _linear_stacks(child)


def _is_plain(layer: nn.Module) -> bool:
    """A subclass with a `forward` of its own may take, do and return anything."""
    is_torchs = any(type(layer).forward is plain.forward for plain in _PLAIN)
    return is_torchs or isinstance(layer, nn.BatchNorm1d | nn.Dropout)


def _weights(stack: nn.Module) -> int:
    return sum(x.weight.numel() for x in stack.modules() if isinstance(x, nn.Linear))


def _enter(stack: Any, inputs: tuple[Tensor, ...]) -> None:
    if stack.training and torch.is_grad_enabled() and inputs:
        stack._autocast = torch.autocast(inputs[0].device.type, torch.bfloat16, cache_enabled=False)
        stack._autocast.__enter__()


def _leave(stack: Any, inputs: Any, output: Tensor | None) -> Tensor | None:
    if (autocast := vars(stack).pop("_autocast", None)) is None:
        return None
    autocast.__exit__(None, None, None)
    return None if output is None else output.float()
