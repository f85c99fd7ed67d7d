"""Tables that Arrow parses: Parquet files, and the numbers of large text files."""

import json
from collections.abc import Sequence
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
_BYTES_A_COLUMN = 1 << 10  # Each block has a cost for each column, so wide tables need large ones.
Columns = tuple[np.ndarray | None, dict[int, list[str]]]


def read_large(
    path: Path,
    sep: str,
    skip: int,
    names: Sequence[str],
    head: Sequence[Row],
    spelling: Spelling,
    options: TableOptions,
) -> Columns:
    """The numbers and texts of a text file. There are none if its rows differ in length."""
    places = list(map(str, range(len(names))))
    block = max(_BLOCK_BYTES, min(1 << 26, _BYTES_A_COLUMN * len(names)))
    reading = pa.csv.ReadOptions(use_threads=False, block_size=block, encoding=options.encoding)
    reading.skip_rows, reading.column_names = skip, places
    parts = pa.csv.ParseOptions(delimiter=sep, newlines_in_values=True)
    parts.invalid_row_handler = lambda row: "error" if row.text.strip(f'{sep} \t"') else "skip"
    converting = pa.csv.ConvertOptions(decimal_point=spelling.decimal)
    converting.null_values = [*converting.null_values, *options.blank]

    def read(words: set[int]) -> Columns:
        kinds = (pa.string() if at in words else pa.float64() for at in range(len(names)))
        converting.column_types = dict(zip(places, kinds, strict=True))
        with opened(path) as file:
            return _columns(pa.csv.open_csv(file, reading, parts, converting), len(names), words)

    def words_anywhere() -> set[int]:
        converting.column_types = {}
        with opened(path) as file:
            kinds = pa.csv.read_csv(file, reading, parts, converting).schema.types
        return {at for at, kind in enumerate(kinds) if not _is_numeric(kind)}

    columns = zip(*(row for row in head if len(row) == len(names)), strict=True)
    words = {at for at, cells in enumerate(columns) if spelling.numbers(cells) is None}
    words |= _spelt(names, options) | {0, 1, len(names) - 1} & set(range(len(names)))
    try:
        try:
            return read(words)
        except pa.ArrowInvalid:
            return read(words | words_anywhere())
    except (pa.ArrowInvalid, UnicodeError):
        return None, {}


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
