"""Choosing a device, and the torch state that a fit runs under."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from typing import Any

import torch

from mvplatform.data.streams import stream
from mvplatform.errors import RunError, UserError

_OUT_OF_MEMORY = ("can't allocate memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
"""How the CPU's allocator, the driver, and libraries such as cuBLAS say it."""


def pick_device(name: str) -> torch.device:
    """Return the device for `auto`, `cpu`, `cuda` or `cuda:N`.

    `auto` is the first GPU that works, or else the CPU.
    """
    return pick_devices(name, 1)[0]


def pick_devices(name: str, jobs: int) -> list[torch.device]:
    """A device for each job. `auto` and `cuda` give out the working GPUs in turn."""
    gpus = [] if name == "cpu" else [f"cuda:{n}" for n in range(torch.cuda.device_count())]
    valid = ["auto", "cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in valid:
        raise UserError(f"This machine has no device {name!r}. Choices: {', '.join(valid)}.")
    working: list[str] = []
    faults = []
    for gpu in [name] if name in gpus else gpus:
        if fault := _fault(gpu):
            faults.append(f"The GPU {gpu} does not work: {fault}")
        else:
            working.append(gpu)
        if len(working) == jobs:
            break
    if faults and not working and name != "auto":
        raise UserError(f"{' '.join(faults)} Use --device cpu.")
    working = working or ["cpu"]
    if faults:
        _say_once(f"{' '.join(faults)} Using {', '.join(working)} instead.")
    return [torch.device(working[job % len(working)]) for job in range(jobs)]


def _fault(gpu: str) -> str | None:
    """The driver counts a GPU even where torch cannot start it or has no kernels for it."""
    try:
        torch.ones(1, device=gpu).add(1).item()
    except Exception as error:  # Torch's errors here share no narrower base.
        return str(error).strip().partition("\n")[0].rstrip(".") + "."
    return None


_say_once = cache(logging.getLogger("mvplatform").warning)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Undo what a caller may have set around a fit or a prediction, such as `no_grad`."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
            _full_float32(),
            # Setting a default device slows every torch call, so it is set only to undo another.
            nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def _full_float32() -> Iterator[None]:
    """Scripts for GPUs often allow TF32 products, whose three digits are too few for a kernel."""
    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn]
    backends = [library.matmul for library in libraries]
    before = [backend.fp32_precision for backend in backends]
    if set(before) <= {"none", "ieee"}:
        yield
        return
    # Torch keeps an older setting beside these, and raises wherever it finds that they disagree.
    older = "highest"
    with suppress(RuntimeError):
        older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


@cache
def warm_up(device: torch.device) -> None:
    """Start the threads and libraries that the first product and gradient of a process need."""
    with torch_defaults():
        square = torch.ones(64, 64, device=device, requires_grad=True)
        (square @ square).sum().backward()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for one fit, and leave the caller's generators as they were."""
    number = int(stream(seed, "model").integers(2**63))
    # Denormal numbers slow a product or an Adam step many times over.
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else [], device_type="cuda"):
            # `torch.manual_seed` would also reseed the GPUs that are not restored.
            torch.default_generator.manual_seed(number)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(number)
            yield
    finally:
        torch.set_flush_denormal(False)


def is_out_of_memory(error: BaseException) -> bool:
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return exhausted or any(words in str(error) for words in _OUT_OF_MEMORY)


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
