"""Work that the cells of a study have in common is done once, and found again by its inputs."""

import copy
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import xxhash
from cachetools import LRUCache

from mvplatform.data import clock

MAX_BYTES = 1 << 30

Cache = LRUCache[str, tuple[Any, int, Any]]
"""Remembers results, each with its size and the seconds that it took to compute."""
_cache: ContextVar[Cache | None] = ContextVar("cache", default=None)


def cache_folder(name: str) -> Path:
    """Where downloads and embeddings are kept: in `$MVP_DATA_DIR`, or in the user's cache."""
    import platformdirs

    root = os.environ.get("MVP_DATA_DIR") or platformdirs.user_cache_dir("mvplatform")
    return Path(root).expanduser() / name


def new_cache() -> Cache:
    """An empty cache of at most 1 GiB, for `caching`."""
    return LRUCache(MAX_BYTES, getsizeof=lambda entry: entry[1])


@contextmanager
def caching(cache: Cache | None) -> Iterator[None]:
    """Let the fits inside share their fitted transforms and neighbour searches."""
    token = _cache.set(cache)
    try:
        yield
    finally:
        _cache.reset(token)


def cached[T](inputs: Any, compute: Callable[[], T]) -> T:
    """Return `compute()`, from the cache if an earlier call had the same `inputs`.

    The result must depend on `inputs` alone. Each caller gets a copy of its own.
    """
    cache = _cache.get()
    if cache is None:
        return compute()
    digest = xxhash.xxh3_128()
    _stream(inputs, digest.update)
    key = digest.hexdigest()
    if key in cache:
        clock.charge(cache[key][2])
    else:
        started = clock.now()
        result, sizes = compute(), list[int]()
        seconds = clock.now() - started
        _stream(result, lambda chunk: sizes.append(memoryview(chunk).nbytes))
        if sum(sizes) > MAX_BYTES // 4:
            return result
        cache[key] = result, sum(sizes), seconds
    return copy.deepcopy(cache[key][0])


def _stream(value: Any, write: Callable[[Any], None]) -> None:
    """Feed the bytes of a value to `write`, without copying its arrays. None are read back."""
    sink = SimpleNamespace(write=write)
    pickle.Pickler(sink, 5, buffer_callback=lambda buffer: write(buffer.raw())).dump(value)
