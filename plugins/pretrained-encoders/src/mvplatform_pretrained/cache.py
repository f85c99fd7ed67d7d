"""Embeddings on disk, found again by the content that they encode."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing

import numpy as np
import xxhash

from mvplatform.data import cache_folder, log

MAX_BYTES = 4 << 30
"""The limit for one encoder's vectors. Beyond it, the oldest are deleted."""


class Cache:
    """The vectors of one encoder. Processes may share it, and a run continues if it fails."""

    def __init__(self, *identity: str) -> None:
        name = xxhash.xxh3_128_hexdigest(repr(identity).encode())
        self.path, self.usable = cache_folder("embeddings") / f"{name}.sqlite", True

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        def select(store: sqlite3.Connection) -> dict[bytes, np.ndarray]:
            query = "SELECT key, vector FROM vectors WHERE key = ?"
            rows = (row for key in keys for row in store.execute(query, [key]))
            return {key: np.frombuffer(vector, np.float32) for key, vector in rows}

        return self._transaction(select) or {}

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        def insert(store: sqlite3.Connection) -> None:
            rows = [(key, vector.tobytes()) for key, vector in vectors.items()]
            store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            oldest = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
            store.execute(oldest, [MAX_BYTES // len(rows[0][1])])

        self._transaction(insert)

    def _transaction[T](self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        if not self.usable:
            return None
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
                store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
                return work(store)
        except (OSError, sqlite3.Error) as error:
            self.usable = False
            log.warning(
                f"Embeddings are not cached, as {self.path} cannot be used: {error}. Delete it, or "
                "set MVP_DATA_DIR to a folder that can be written."
            )
            return None
