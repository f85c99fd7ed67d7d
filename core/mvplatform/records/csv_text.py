"""CSV files that are safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before a cell's text if a spreadsheet would run it as a formula."""
    if isinstance(cell, str):
        risky = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        return f"'{cell}" if risky and not _NUMBER.fullmatch(cell) else cell
    return "" if isinstance(cell, float) and math.isnan(cell) else cell


def rows_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Return the bytes of a CSV file, in which text stays text in a spreadsheet."""
    return _csv(header, (map(as_text, row) for row in rows))


def scores_csv(ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> bytes:
    """Return a CSV file of `id` and these columns, with the digits that restore each number."""
    digits = ("%.17g" if column.dtype == np.float64 else "%.9g" for column in columns.values())
    pattern, matrix = " ".join(digits), np.column_stack([*columns.values()])
    rows = (
        [as_text(identifier), *(pattern % tuple(row.tolist())).split()]
        for identifier, row in zip(ids.tolist(), matrix, strict=True)
    )
    return _csv(["id", *columns], rows)


def read_scores(path: Path) -> tuple[list[str], dict[str, np.ndarray]]:
    """Read the ids and the columns of a file that `scores_csv` wrote."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    matrix = np.array([row[1:] for row in rows], float).reshape(len(rows), len(header) - 1)
    return [row[0] for row in rows], dict(zip(header[1:], matrix.T, strict=True))


def _csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    lines: list[str] = []
    # Only with this terminator does the writer quote a cell that holds a carriage return.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerow(map(as_text, header))
    writer.writerows(rows)
    return "".join(line[:-2] + "\n" for line in lines).encode()
