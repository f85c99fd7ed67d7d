"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: Any) -> Any:
    """A cell, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str):
        risky = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        return f"'{cell}" if risky and not _NUMBER.fullmatch(cell) else cell
    return "" if isinstance(cell, float) and math.isnan(cell) else cell


def rows_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    return _csv(header, (map(as_text, row) for row in rows))


def scores_csv(ids: np.ndarray, names: Sequence[str], scores: np.ndarray) -> bytes:
    """Nine digits give a 32-bit score back exactly."""
    pattern = " ".join(["%.9g"] * len(names))
    rows = (
        [as_text(identifier), *(pattern % tuple(row.tolist())).split()]
        for identifier, row in zip(ids.tolist(), scores, strict=True)
    )
    return _csv(["id", *names], rows)


def _csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows(rows)
    return text.getvalue().encode()
