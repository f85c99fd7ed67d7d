"""Choosing a device, and the torch state that a fit runs under."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from mvplatform.data.streams import stream
from mvplatform.errors import RunError, UserError


def pick_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. `auto` is the first GPU if it works, else the CPU."""
    count = 0 if name == "cpu" else torch.cuda.device_count()
    valid = ["auto", "cpu", *(["cuda"] if count else []), *(f"cuda:{n}" for n in range(count))]
    if name not in valid:
        raise UserError(f"This machine has no device {name!r}. Choices: {', '.join(valid)}.")
    if not count:
        return torch.device("cpu")
    device = torch.device(name if ":" in name else "cuda:0")
    if (fault := _fault(device)) is None:
        return device
    if name != "auto":
        raise UserError(f"The device {name!r} does not work: {fault} Use --device cpu.")
    _say_once(f"The GPU does not work, so the CPU is used: {fault}")
    return torch.device("cpu")


def _fault(device: torch.device) -> str | None:
    """The driver counts a GPU even where torch has no kernels for it."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") + "."
    return None


_say_once = cache(logging.getLogger("mvplatform").warning)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Undo what a caller may have set around a fit or a prediction, such as `no_grad`."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for one fit, and leave the caller's generators as they were."""
    number = int(stream(seed, "model").integers(2**63))
    # Denormal numbers slow a product or an Adam step many times over.
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            # `torch.manual_seed` would also reseed the GPUs that are not restored.
            torch.default_generator.manual_seed(number)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(number)
            yield
    finally:
        torch.set_flush_denormal(False)


def release_freed_memory() -> None:
    """Give the holes in the C heap back to the system. Large full-batch epochs leave many."""
    import pyarrow

    pyarrow.system_memory_pool().release_unused()


def is_out_of_memory(error: BaseException) -> bool:
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return exhausted or "can't allocate memory" in str(error)


@contextmanager
def explained_memory_errors(device: torch.device) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise RunError(
            f"Out of memory on {device}. Lower model.train.batch_size, the model's width or the "
            "dims of the pca transform, run fewer --jobs, or choose another --device."
        ) from error
