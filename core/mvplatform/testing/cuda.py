"""A pretended GPU, on which the CUDA path runs with the CPU's arithmetic."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch

from mvplatform.components.sparse import geometric
from mvplatform.testing.cuda_tensors import PretendedGpus, mark, place


@contextmanager
def pretend_cuda(count: int = 1) -> Iterator[PretendedGpus]:
    """Inside it, this process has `count` GPUs, whether or not the machine has any.

    Their tensors hold real numbers, so whole fits run. What CUDA would refuse raises an error:
    tensors of two devices in one call, `.numpy()`, a generator of another device, and the best
    known calls that have no CUDA kernel. Backward passes, CUDA's rounding and its memory are not
    imitated. The object that it gives lists in `waits` each call that read values back.
    """
    wrappers = geometric().EdgeIndex, geometric().Index
    gpus = PretendedGpus(count)
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **_driver(gpus), **_seeding(gpus)))
        stack.enter_context(patch.object(torch, "Generator", _generator_class(gpus)))
        for wrapper in wrappers:
            stack.enter_context(patch.object(wrapper, "__new__", _wrapping(gpus, wrapper.__new__)))
        yield stack.enter_context(gpus)


def _driver(gpus: PretendedGpus) -> dict[str, Any]:
    """The functions of `torch.cuda` that describe and select a GPU."""
    return {
        "is_available": lambda: True,
        "device_count": lambda: len(gpus.generators),
        "current_device": lambda: gpus.current,
        "device": lambda device: patch.object(gpus, "current", gpus.device(device).index),
        "get_device_name": lambda device=None: f"pretended {gpus.device(device)}",
        "get_device_capability": lambda device=None: (9, 0),
        "is_bf16_supported": lambda including_emulation=True: True,
        "is_current_stream_capturing": lambda: False,
        "synchronize": lambda device=None: gpus.waits.append("synchronize"),
    }


def _seeding(gpus: PretendedGpus) -> dict[str, Any]:
    def generator(device: Any = None) -> torch.Generator:
        return gpus.generators[gpus.device(device).index]

    return {
        "manual_seed": lambda seed: generator().manual_seed(seed),
        "manual_seed_all": lambda seed: [each.manual_seed(seed) for each in gpus.generators],
        "get_rng_state": lambda device=None: generator(device).get_state(),
        "set_rng_state": lambda state, device=None: generator(device).set_state(state),
    }


def _generator_class(gpus: PretendedGpus) -> type:
    class Generator(torch.Generator):
        """A CPU generator that answers with the device that it was asked for."""

        device: Any = None

        def __new__(cls, device: Any = "cpu") -> Any:
            return super().__new__(cls)

        def __init__(self, device: Any = "cpu") -> None:
            self.device = gpus.device(device)

    return Generator


def _wrapping(gpus: PretendedGpus, new: Any) -> Any:
    """torch-geometric's indices wrap a tensor in a way that would start the real driver."""

    def wrap(cls: type, data: Any, **kwargs: Any) -> Any:
        if not isinstance(data, torch.Tensor):
            options = {key: kwargs.pop(key) for key in ("dtype", "device") if key in kwargs}
            data = torch.tensor(data, **options)
        with patch.object(gpus, "truthful", True):
            return mark(new(cls, data, **kwargs), place(data))

    return staticmethod(wrap)
