"""Filled views as CSV files, and the two files that mark what was filled in."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mvplatform.data.building import repeated
from mvplatform.data.dataset import Dataset, View
from mvplatform.errors import UserError
from mvplatform.records.csv_text import rows_csv

ROWS, CELLS = "imputed-rows.csv", "imputed-cells.csv"


def paths(data: Dataset, folder: Path) -> dict[int, Path]:
    """The file of each view of numbers, by the view's number."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give --out a folder.")
    names = {
        at: re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", view.name) + ".csv"
        for at, view in enumerate(data.views)
        if view.kind == "numbers"
    }
    if twice := repeated(name.casefold() for name in [*names.values(), ROWS, CELLS]):
        raise UserError(
            f"Two tables would be written to {twice[0]}. Rename a view with views.views."
        )
    return {at: folder / name for at, name in names.items()}


def filled_cells(given: View, filled: View) -> np.ndarray:
    """(cells, 2): the row and column of each blank cell that was filled in."""
    at, columns = (given.values != given.values).nonzero()
    cells = np.column_stack([given.rows[at], columns])
    return cells[:0] if filled is given else cells[~np.isnan(filled.values[*cells.T])]


def view_csv(ids: np.ndarray, given: View, filled: View) -> bytes:
    """Observed numbers get the digits that give them back exactly."""
    # A float cannot hold every whole number.
    exact = given.values.dtype.kind in "iu" and not given.is_sparse
    rows = dict(zip(filled.rows.tolist(), filled.values, strict=True))
    rows |= zip(given.rows.tolist(), given.values, strict=True) if exact else {}

    def lines() -> Iterator[list[Any]]:
        for number, identifier in enumerate(ids.tolist()):
            cells = rows[number].tolist() if number in rows else [np.nan] * given.features
            for at, texts in filled.categories.items():
                cells[at] = "" if np.isnan(cells[at]) else texts[int(cells[at])]
            yield [identifier, *map(_plain, cells)]

    return rows_csv(["id", *_columns(given)], lines())


def _plain(cell: Any) -> Any:
    """A count or a code that was read as 68 is not written as 68.0."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if is_whole else cell


def rows_marked(data: Dataset, filled: Dataset, views: list[int]) -> bytes:
    """1 where a sample's whole view was filled in."""
    marks = (filled.present & ~data.present)[:, views].astype(int).tolist()
    lines = ([item, *row] for item, row in zip(data.ids.tolist(), marks, strict=True))
    return rows_csv(["id", *(data.views[at].name for at in views)], lines)


def cells_marked(data: Dataset, cells: Mapping[int, np.ndarray]) -> bytes:
    ids, names = data.ids.tolist(), {at: _columns(data.views[at]) for at in cells}
    lines = (
        (ids[row], data.views[at].name, names[at][column])
        for at, found in cells.items()
        for row, column in found.tolist()
    )
    return rows_csv(["id", "view", "feature"], lines)


def _columns(view: View) -> list[str]:
    return list(view.columns or (f"x{at}" for at in range(view.features)))
