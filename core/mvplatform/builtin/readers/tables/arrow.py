"""The numbers of large text files, which Arrow parses, and Arrow's columns as ours."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.tables.cells import Spelling, has_codes, spelt, tidied
from mvplatform.builtin.readers.tables.header import Row, spelt_columns
from mvplatform.builtin.readers.tables.packed import opened
from mvplatform.data import check_shape, narrowest

_BLOCK_BYTES = 1 << 22
_BYTES_A_COLUMN = 1 << 12  # Each block has a cost for each column, so wide tables need large ones.
_BLOCK_CELLS = 1 << 18
Columns = tuple[np.ndarray, dict[int, list[str]]]


def word_columns(
    names: Sequence[str], head: Sequence[Row], spelling: Spelling, options: TableOptions
) -> set[int]:
    """The columns of a large file that hold words in its first rows, or may be ids or labels."""
    columns = zip(*(row for row in head if len(row) == len(names)), strict=True)
    words = {
        at
        for at, cells in enumerate(columns)
        if has_codes(cells) or spelling.numbers(cells) is None
    }
    return words | spelt_columns(names, options) | {0, min(1, len(names) - 1), len(names) - 1}


def read_by_columns(
    path: Path, skip: int, width: int, words: set[int], spelling: Spelling, encoding: str
) -> Columns | None:
    """The fastest way. It gives None if a row is irregular, or a word turns up among numbers."""
    places = list(map(str, range(width)))
    block = max(_BLOCK_BYTES, _BYTES_A_COLUMN * width)
    reading = pa.csv.ReadOptions(use_threads=False, block_size=block, encoding=encoding)
    reading.skip_rows, reading.column_names = skip, places
    parts = pa.csv.ParseOptions(delimiter=spelling.sep, newlines_in_values=True)
    converting = _converting(spelling)
    converting.column_types = {x: pa.string() if int(x) in words else pa.float64() for x in places}
    with opened(path) as file, suppress(pa.ArrowInvalid, UnicodeError):
        return _columns(pa.csv.open_csv(file, reading, parts, converting), width, words)
    return None


def read_by_rows(
    rows: Callable[[], Iterator[list[str]]], width: int, words: set[int], spelling: Spelling
) -> Columns:
    """For irregular files, and for wide ones, each of whose columns would cost Arrow 10 kB."""
    texts: dict[int, list[str]] = {at: [] for at in sorted(words)}
    blocks, count, more, remaining = [np.empty((0, width), np.uint8)], 0, set(), rows()
    while block := list(islice(remaining, 1 + _BLOCK_CELLS // width)):
        check_shape("The table", (count := count + len(block), width), 8)
        for at, cells in texts.items():
            cells += tidied([row[at] for row in block])
            for row in block:
                row[at] = "0"
        values = _as_one_column(block, spelling)
        if values is None or len(values) != len(block) * width:
            flat = tidied(list(chain.from_iterable(block)))
            known = {cell: spelling.number(cell) for cell in set(flat)}
            more |= {at % width for at, cell in enumerate(flat) if known[cell] is None}
            values = np.array([known[cell] for cell in flat], float)
        blocks.append(narrowest(values.reshape(-1, width)))
    if more:
        del blocks
        return read_by_rows(rows, width, words | more, spelling)
    return np.concatenate(blocks), texts


def _as_one_column(rows: Sequence[Row], spelling: Spelling) -> np.ndarray | None:
    text = pa.BufferReader(("\n".join(map("\n".join, rows)) + "\n").encode())
    reading = pa.csv.ReadOptions(use_threads=False, column_names=["0"])
    parts = pa.csv.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False)
    converting = _converting(spelling)
    converting.column_types = {"0": pa.float64()}
    with suppress(pa.ArrowInvalid):
        batches = pa.csv.read_csv(text, reading, parts, converting).to_batches()
        return np.concatenate(list(map(to_matrix, batches)))
    return None


def _converting(spelling: Spelling) -> pa.csv.ConvertOptions:
    converting = pa.csv.ConvertOptions(decimal_point=spelling.decimal)
    converting.null_values = [*converting.null_values, *spelling.blank]
    return converting


def _columns(batches: Any, width: int, words: set[int]) -> Columns:
    numeric = [at for at in range(width) if at not in words]
    texts: dict[int, list[str]] = {at: [] for at in sorted(words)}
    blocks, rows = [np.empty((0, width), np.uint8)], 0
    for batch in batches:
        check_shape("The table", (rows := rows + len(batch), width), 8)
        for at, cells in texts.items():
            cells += to_texts(batch.column(at))
        block = np.zeros((len(batch), width), np.uint8, "F")
        if numeric and len(batch):
            values = to_matrix(batch.select(numeric))
            block = block.astype(values.dtype)
            block[:, numeric] = values
        blocks.append(narrowest(block))
    del batches
    pa.default_memory_pool().release_unused()
    return blocks[-1] if len(blocks) == 2 else np.concatenate(blocks), texts


def to_matrix(batch: pa.RecordBatch) -> np.ndarray:
    if pa.float16() in batch.schema.types:
        batch = batch.cast(pa.schema([(name, pa.float64()) for name in batch.schema.names]))
    # Through a tensor, because `to_numpy` on a column imports pandas.
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))


def to_texts(column: Any) -> list[str]:
    cells = column.to_pylist()
    if pa.types.is_string(column.type):
        return tidied([cell or "" for cell in cells])
    if is_list(column.type):
        return ["" if cell is None else json.dumps(cell, default=str) for cell in cells]
    return tidied(list(map(spelt, cells)))


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
