"""One file of a folder: its column names at once, and its cells once their roles are known."""

import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from mvplatform import UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.builtin.readers.tables.csv import read_csv, read_dialect
from mvplatform.data import about, check_shape, find, repeated, some

_PANDAS_INDEX = re.compile(r"Unnamed: \d+|__index_level_0__")


class TableFile:
    def __init__(self, path: Path, options: TableOptions) -> None:
        self.path, self.name, self.options = path, path.stem, options
        self.decimal: str = options.decimal or "."
        self._parquet = None
        with about(path.name):
            if path.suffix.lower() in (".parquet", ".pq"):
                self._parquet = _read_parquet(path)
                names = self._parquet.column_names
            else:
                self._dialect = read_dialect(path, options)
                names, self.decimal = self._dialect.names, self._dialect.decimal
            self.columns = ["" if _PANDAS_INDEX.fullmatch(name) else name for name in names]
            if twice := repeated(filter(None, self.columns)):
                raise UserError(
                    f"Two columns have the same name: {some(twice)}. If this is not the header, "
                    "give its line with --set views.header=LINE, or --set views.header=none."
                )

    def position(self, name: str | None) -> int | None:
        """Of the column with this name. The empty name is the first nameless column."""
        if name is None:
            return None
        return self.columns.index(name) if name in self.columns else find(name, self.columns)

    def read(self, is_text: Callable[[str], bool]) -> pa.Table:
        table = self._parquet
        if table is None:
            table = read_csv(self.path, self._dialect, self.options, map(is_text, self.columns))
        return table.rename_columns(self.columns)


def _read_parquet(path: Path) -> pa.Table:
    from pyarrow import parquet

    with parsing(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        check_shape("The table", (file.metadata.num_rows, file.metadata.num_columns), 8)
        table = file.read()
        described = table.schema.pandas_metadata or {}
        for index in described.get("index_columns", ()):
            if isinstance(index, dict) and index["name"]:  # pandas stores a range as metadata only.
                ids = range(index["start"], index["stop"], index["step"])[: len(table)]
                table = table.append_column(str(index["name"]), pa.array(ids, pa.int64()))
    return table
