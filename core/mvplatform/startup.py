"""Keeps the garbage collector away from the objects that large libraries make on import."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """What these imports make lasts as long as the process, so no collection need visit it."""
    before = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > before:
            gc.freeze()
            atexit.register(leave_quickly)  # A command may be called inside another program.
        gc.enable()


def leave_quickly() -> None:
    """Skip Python's last collections, which would visit all of torch.

    Triton, which comes with torch's CUDA build, prints every object of its own that they miss.
    """
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()
