"""A clock that gives a fit the same time wherever it comes in a study.

It stops for imports, which only the first fit of a process pays for, and it counts cached work
at each use.
"""

import builtins
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_charged = np.zeros(2)


def now() -> np.ndarray:
    """Seconds on the wall, and of this process's CPU time. Only differences have a meaning."""
    return np.add([time.perf_counter(), time.process_time()], _charged)


def charge(seconds: np.ndarray) -> None:
    """Move the clock by a difference of two of its readings."""
    _charged[:] += seconds


@contextmanager
def stopped_for_imports() -> Iterator[None]:
    """Leave out the time that the main thread spends on importing modules."""
    plain = builtins.__import__

    def untimed(name: str, *arguments: Any, **options: Any) -> Any:
        if name in sys.modules or not _is_main_thread():
            return plain(name, *arguments, **options)
        builtins.__import__, before = plain, now()
        try:
            return plain(name, *arguments, **options)
        finally:
            builtins.__import__ = untimed
            charge(before - now())

    if not _is_main_thread():
        yield
        return
    builtins.__import__ = untimed
    try:
        yield
    finally:
        builtins.__import__ = plain


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
