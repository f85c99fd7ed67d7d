"""Work that the cells of a study have in common is done once, and found again by its inputs."""

import copy
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, TypeVar

import xxhash
from cachetools import LRUCache

T = TypeVar("T")
MAX_BYTES = 1 << 30

Store = LRUCache[str, tuple[Any, int]]
_store: ContextVar[Store | None] = ContextVar("store", default=None)


def new_store() -> Store:
    return LRUCache(MAX_BYTES, getsizeof=lambda entry: entry[1])


@contextmanager
def reusing(store: Store | None) -> Iterator[None]:
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def reused(inputs: Any, compute: Callable[[], T]) -> T:
    """`compute()`, which depends on `inputs` alone. Each caller gets a copy of its own."""
    store = _store.get()
    if store is None:
        return compute()
    digest = xxhash.xxh3_128()
    _stream(inputs, digest.update)
    key = digest.hexdigest()
    if key not in store:
        result, sizes = compute(), list[int]()
        _stream(result, lambda chunk: sizes.append(memoryview(chunk).nbytes))
        if sum(sizes) > MAX_BYTES // 4:
            return result
        store[key] = result, sum(sizes)
    return copy.deepcopy(store[key][0])


def _stream(value: Any, write: Callable[[Any], None]) -> None:
    """Feed the bytes of a value to `write`, without copying its arrays. None are read back."""
    sink = SimpleNamespace(write=write)
    pickle.Pickler(sink, 5, buffer_callback=lambda buffer: write(buffer.raw())).dump(value)
