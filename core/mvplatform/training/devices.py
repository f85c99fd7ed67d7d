"""Choosing a device, and the torch state that a fit runs under."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mvplatform.data.streams import stream
from mvplatform.errors import RunError, UserError


def pick_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    count = torch.cuda.device_count()
    valid = ["auto", "cpu", *(["cuda"] if count else []), *(f"cuda:{n}" for n in range(count))]
    if name not in valid:
        raise UserError(f"This machine has no device {name!r}. Choices: {', '.join(valid)}.")
    if name == "auto":
        name = "cuda" if count else "cpu"
    return torch.device("cuda:0" if name == "cuda" else name)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for one fit, and leave the caller's generators as they were."""
    # Denormal numbers slow a product or an Adam step many times over.
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(int(stream(seed, "model").integers(2**63)))
            yield
    finally:
        torch.set_flush_denormal(False)


def release_freed_memory() -> None:
    """Give the holes in the C heap back to the system. Large full-batch epochs leave many."""
    import pyarrow

    pyarrow.system_memory_pool().release_unused()


@contextmanager
def explained_memory_errors(device: torch.device) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not exhausted and "can't allocate memory" not in str(error):
            raise
        raise RunError(
            f"Out of memory on {device}. Lower model.train.batch_size, the model's width or the "
            "dims of the pca transform, run fewer --jobs, or choose another --device."
        ) from error
