"""Tables that Arrow parses: Parquet files, and the numbers of large text files."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mvplatform import UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.builtin.readers.tables.cells import Spelling, spelt, tidied
from mvplatform.builtin.readers.tables.header import Row, is_id_like
from mvplatform.builtin.readers.tables.packed import opened
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import check_columns, check_shape, narrowest

_BLOCK_BYTES = 1 << 22
_BYTES_A_COLUMN = 1 << 12  # Each block has a cost for each column, so wide tables need large ones.
_BLOCK_CELLS = 1 << 18
Columns = tuple[np.ndarray, dict[int, list[str]]]


def word_columns(
    names: Sequence[str], head: Sequence[Row], spelling: Spelling, options: TableOptions
) -> set[int]:
    """The columns of a large file that hold words in its first rows, or may be ids or labels."""
    columns = zip(*(row for row in head if len(row) == len(names)), strict=True)
    words = {at for at, cells in enumerate(columns) if spelling.numbers(cells) is None}
    return words | _spelt(names, options) | {0, min(1, len(names) - 1), len(names) - 1}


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
        return np.concatenate(list(map(_matrix, batches)))
    return None


def _converting(spelling: Spelling) -> pa.csv.ConvertOptions:
    converting = pa.csv.ConvertOptions(decimal_point=spelling.decimal)
    converting.null_values = [*converting.null_values, *spelling.blank]
    return converting


def read_parquet(path: Path, options: TableOptions) -> Table:
    from pyarrow import parquet

    with parsing(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        check_shape("The table", (file.metadata.num_rows, file.metadata.num_columns), 8)
        check_columns(file.metadata.num_columns)
        table = _with_vectors_spread(file.read())
        for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"]:  # pandas stores a range as metadata only.
                ids = range(index["start"], index["stop"], index["step"])[: len(table)]
                table = table.append_column(str(index["name"]), pa.array(ids, pa.int64()))
            elif index == "__index_level_0__" and index in table.column_names:
                table = table.drop_columns(index).add_column(0, "", table.column(index))
        names, kinds = tidied(table.column_names), table.schema.types
        if not names:
            raise UserError("The table is empty.")
        words = {at for at, kind in enumerate(kinds) if not _is_numeric(kind)}
        # A double cannot hold every long id.
        words |= {at for at in {0} | _spelt(names, options) if pa.types.is_integer(kinds[at])}
        numbers, texts = _columns(table.to_batches(), len(names), words)
    spelling = Spelling(options.decimal or ".", options.blank, bool(options.decimal))
    return Table(names, texts, numbers, spelling)


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _spelt(names: Sequence[str], options: TableOptions) -> set[int]:
    """The columns whose spelling may matter, such as an id 007."""
    named = [*options.ids, *options.text, *options.label_columns, options.groups or "label"]
    folded = {name.casefold() for name in named}
    return {at for at, name in enumerate(names) if name.casefold() in folded or is_id_like(name)}


def _columns(batches: Any, width: int, words: set[int]) -> Columns:
    numeric = [at for at in range(width) if at not in words]
    texts: dict[int, list[str]] = {at: [] for at in sorted(words)}
    blocks, rows = [np.empty((0, width), np.uint8)], 0
    for batch in batches:
        check_shape("The table", (rows := rows + len(batch), width), 8)
        for at, cells in texts.items():
            cells += _texts(batch.column(at))
        block = np.zeros((len(batch), width), np.uint8, "F")
        if numeric and len(batch):
            values = _matrix(batch.select(numeric))
            block = block.astype(values.dtype)
            block[:, numeric] = values
        blocks.append(narrowest(block))
    del batches
    pa.default_memory_pool().release_unused()
    return blocks[-1] if len(blocks) == 2 else np.concatenate(blocks), texts


def _matrix(batch: pa.RecordBatch) -> np.ndarray:
    if pa.float16() in (kinds := batch.schema.types):
        batch = batch.cast(pa.schema([(str(at), pa.float64()) for at in range(len(kinds))]))
    # Through a tensor, because `to_numpy` on a column imports pandas.
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))


def _texts(column: Any) -> list[str]:
    cells = column.to_pylist()
    if pa.types.is_string(column.type):
        return tidied([cell or "" for cell in cells])
    if _is_list(column.type):
        return ["" if cell is None else json.dumps(cell, default=str) for cell in cells]
    return tidied(list(map(spelt, cells)))


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _with_vectors_spread(table: pa.Table) -> pa.Table:
    """A column of real vectors of one length becomes as many columns, without passing as text."""
    for at, field in reversed(list(enumerate(table.schema))):
        if _is_list(field.type) and pa.types.is_floating(field.type.value_type):
            from pyarrow import compute

            vectors = table.column(at).combine_chunks()
            lengths = compute.list_value_length(vectors).drop_null().unique().to_pylist()
            if len(lengths) == 1:
                check_shape(f"Column {field.name!r}", (len(table), lengths[0]), 8)
                names, columns = table.column_names, table.columns
                names[at : at + 1] = [f"{field.name}_{item}" for item in range(lengths[0])]
                columns[at : at + 1] = [compute.list_element(vectors, x) for x in range(lengths[0])]
                table = pa.table(columns, names)
    return table
