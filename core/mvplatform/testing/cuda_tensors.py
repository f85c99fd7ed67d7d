"""Tensors that compute on the CPU and say that they are on a GPU."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import clip_grad
from torch.optim import swa_utils
from torch.overrides import TorchFunctionMode

from mvplatform.testing import cuda_rules
from mvplatform.testing.cuda_rules import HOST, Call, tensors_in

_MOVES = {"to", "cpu", "cuda", "type_as"}
_ANSWERS: dict[str, Callable[[torch.device], Any]] = {
    "device": lambda device: device,
    "is_cpu": lambda device: False,
    "is_cuda": lambda device: True,
}
_OWN_FRAMES = (str(Path(torch.__file__).parent), __file__)
# Waits in these files are not listed. Clipping only seems to wait, as it learns its tensors' real
# device in C++. `AveragedModel` does read its counter at each update, but no caller can help that.
_EXCUSED = (clip_grad.__file__, swa_utils.__file__)


def place(tensor: Tensor) -> torch.device:
    return getattr(_memory(tensor), "pretended_device", HOST)


def mark(tensor: Tensor, device: torch.device) -> Tensor:
    _memory(tensor).pretended_device = device
    return tensor


def _memory(tensor: Tensor) -> Any:
    """The storage carries the mark, so that views and parameters made from a tensor share it."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


class PretendedGpus(TorchFunctionMode):
    """Sees each call of a torch function, holds it to CUDA's rules and marks its results."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.generators = [torch.Generator().manual_seed(number) for number in range(count)]
        """What each GPU draws its random numbers from."""
        self.current = 0
        """The GPU that a bare `cuda` means."""
        self.waits: list[str] = []
        """Each call so far that made the host wait for a GPU's values, with its file and line."""
        self.truthful = False
        """While it is set, tensors admit that they are on the CPU."""

    def device(self, named: Any = None) -> torch.device:
        """A name, a number or a device, as a device with its number."""
        named = "cuda" if named is None else named
        device = torch.device("cuda", named) if isinstance(named, int) else torch.device(named)
        if device.type != "cuda":
            return HOST if device.type == "cpu" else device
        number = self.current if device.index is None else device.index
        if number >= len(self.generators):
            raise RuntimeError("CUDA error: invalid device ordinal")
        return torch.device("cuda", number)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(getattr(func, "__name__", ""), args, kwargs or {}, place)
        if self.truthful or call.name in ("__set__", "device", "_parse_to"):
            return func(*args, **call.kwargs)
        if call.name == "__get__":
            return self._attribute(func, args[0])
        if call.name in _MOVES:
            return self._moved(call)
        tensors = list(tensors_in((args, call.kwargs)))
        source = next((device for device in map(place, tensors) if device != HOST), HOST)
        asked = call.kwargs.get("device")
        target = source if asked is None else self.device(asked)
        if source == HOST and target.type != "cuda":
            _require_generator_on(HOST, call)
            return func(*args, **call.kwargs)
        cuda_rules.refuse_as_cuda_would(call, tensors, target)
        if source != HOST and cuda_rules.reads_back(call):
            self._wait(call.name)
        return self._computed(func, call, tensors, target)

    def _attribute(self, getter: Any, tensor: Tensor) -> Any:
        value, device = getter(tensor), place(tensor)
        if device == HOST:
            return value
        if answer := _ANSWERS.get(getattr(getter.__self__, "__name__", "")):
            return answer(device)
        return mark(value, device) if isinstance(value, Tensor) else value

    def _moved(self, call: Call) -> Tensor:
        tensor, *options = call.args
        named = dict(call.kwargs)
        target = {"cpu": HOST, "cuda": self.device()}.get(call.name, place(tensor))
        for option in (*options, *(named.pop(key, None) for key in ("device", "other"))):
            if isinstance(option, Tensor):
                target, named["dtype"] = place(option), option.dtype
            elif isinstance(option, torch.dtype):
                named["dtype"] = option
            elif isinstance(option, str | torch.device) or type(option) is int:
                target = self.device(option)
        if target != place(tensor):
            named["copy"] = True
            if target == HOST:
                self._wait(call.name)
        return mark(tensor.to(HOST if target.type == "cuda" else target, **named), target)

    def _computed(self, func: Any, call: Call, tensors: list[Tensor], target: torch.device) -> Any:
        name, args, kwargs, _ = call
        constructs = cuda_rules.CONSTRUCTORS.match(name)
        if kwargs.get("device") is not None:
            kwargs = kwargs | {"device": HOST if target.type == "cuda" else target}
        elif call.is_indexing:
            target = place(args[0])
        elif constructs and not isinstance(args[0], Tensor):
            target = HOST
        _require_generator_on(target, call)
        with ExitStack() as stack:
            if target.type == "cuda" and cuda_rules.DRAWS.search(name):
                stack.enter_context(_drawing_from(self.generators[target.index]))
            if torch.is_autocast_enabled("cuda"):
                dtype = torch.get_autocast_dtype("cuda")
                stack.enter_context(torch.autocast("cpu", dtype, cache_enabled=False))
            result = func(*args, **kwargs)
        # These would share the memory of what they are given, where an upload copies it.
        shares = constructs and name not in ("tensor", "new_tensor")
        if shares and {*map(place, tensors)} != {target}:
            result = result.clone()
        given = [_memory(x) for x in tensors]
        for tensor in tensors_in(result):
            if not any(_memory(tensor) is memory for memory in given):
                mark(tensor, target)
        return result

    def _wait(self, name: str) -> None:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None)]
        if not any(file in _EXCUSED for file, _ in frames):
            file, line = next(frame for frame in frames if not frame[0].startswith(_OWN_FRAMES))
            self.waits.append(f"{name} at {Path(file).name}:{line}")


def _require_generator_on(device: torch.device, call: Call) -> None:
    generator = call.kwargs.get("generator")
    if generator is not None and generator.device.type != device.type:
        raise RuntimeError(
            f"Expected a {device.type!r} generator in {call.name}, but found one on "
            f"{generator.device}."
        )


@contextmanager
def _drawing_from(generator: torch.Generator) -> Iterator[None]:
    host = torch.get_rng_state()
    torch.set_rng_state(generator.get_state())
    try:
        yield
    finally:
        generator.set_state(torch.get_rng_state())
        torch.set_rng_state(host)
