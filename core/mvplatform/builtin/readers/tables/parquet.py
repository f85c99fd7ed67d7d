"""Parquet files, whose numbers are copied into one matrix a few columns at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from mvplatform import UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.builtin.readers.tables.arrow import is_list, to_matrix, to_texts
from mvplatform.builtin.readers.tables.cells import Spelling, tidied
from mvplatform.builtin.readers.tables.header import spelt_columns
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import check_columns, check_shape, repeated, some

_BLOCK_CELLS = 1 << 21
_INDEX = "__index_level_0__"


def read_parquet(path: Path, options: TableOptions) -> Table:
    with parsing(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        count, schema = file.metadata.num_rows, file.schema_arrow
        check_shape("The table", (count, len(schema)), 8)
        check_columns(len(schema))
        if twice := repeated(schema.names):
            raise UserError(f"Two columns have the same name: {some(twice)}. Rename one.")
        indices = (schema.pandas_metadata or {}).get("index_columns") or [_INDEX]
        fields = sorted(schema, key=lambda field: field.name not in indices)
        exact = {0} | spelt_columns(tidied([field.name for field in fields]), options)
        names: list[str] = []
        texts, vectors, plain = {}, {}, {}
        if isinstance(index := indices[0], dict) and index["name"]:  # pandas stores only a range.
            ids = range(index["start"], index["stop"], index["step"])[:count]
            texts[0] = [*map(str, ids), *[""] * (count - len(ids))]
            names.append(str(index["name"]))
        declared = {0: "index"} if names or index in schema.names else {}
        for at, field in enumerate(fields):
            # A double cannot hold every long id.
            if pa.types.is_floating(field.type) or (
                pa.types.is_integer(field.type) and at not in exact
            ):
                plain[len(names)] = field
            elif (matrix := _vectors(column := file.read([field.name])[field.name])) is None:
                texts[len(names)] = to_texts(column)
            else:
                vectors[len(names)] = matrix
                names += [f"{field.name}_{item}" for item in range(matrix.shape[1])]
                continue
            names.append(field.name)
        if not names:
            raise UserError("The table is empty.")
        numbers = _numbers(file, (count, len(names)), plain, vectors)
    return Table(tidied(names), texts, numbers, Spelling.of(options), declared=declared)


def _numbers(
    file: Any, shape: tuple[int, int], plain: dict[int, Any], vectors: dict[int, np.ndarray]
) -> np.ndarray:
    is_single = all(x.type.bit_width <= 16 or x.type == pa.float32() for x in plain.values())
    kind = np.result_type(np.float32 if is_single else np.float64, *vectors.values())
    numbers = np.zeros(shape, kind, "F")
    for at, matrix in vectors.items():
        numbers[:, at : at + matrix.shape[1]] = matrix
    places, step = list(plain), 1 + _BLOCK_CELLS // max(1, shape[0])
    for start in range(0, len(places) if shape[0] else 0, step):
        part = places[start : start + step]
        block = file.read([plain[at].name for at in part], use_threads=False).combine_chunks()
        numbers.T[part] = to_matrix(block.to_batches()[0]).T
    return numbers


def _vectors(column: Any) -> np.ndarray | None:
    """(rows, length), if the column holds lists of real numbers that have one length."""
    if not is_list(column.type) or not pa.types.is_floating(column.type.value_type):
        return None
    lists = column.combine_chunks()
    lengths = np.array(lists.value_lengths().to_pylist(), float)
    if len(length := np.unique(lengths[filled := lengths == lengths])) != 1 or not length[0]:
        return None
    check_shape("The table", (len(lists), int(length[0])), 8)
    values = to_matrix(pa.record_batch([lists.flatten()], ["0"]))
    matrix = np.full((len(lists), int(length[0])), np.nan, values.dtype)
    matrix[filled] = values.reshape(filled.sum(), -1)
    return matrix
