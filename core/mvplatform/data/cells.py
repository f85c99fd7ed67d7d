"""Checks of single cells, which name the view, the row and the column."""

from collections.abc import Iterable

import numpy as np

from mvplatform.data.dataset import View
from mvplatform.data.messages import some
from mvplatform.errors import UserError

_LARGEST = float(np.finfo(np.float32).max)


def refuse_infinite(view: View, ids: np.ndarray) -> None:
    cells = view.values.data if view.is_sparse else view.values
    if cells.dtype.kind == "f" and cells.size:
        low, high = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
        if max(-float(low), float(high)) > _LARGEST:
            place = _first(view, ids, np.abs(cells) > _LARGEST)
            raise UserError(f"{place} is infinite, or too large for 32 bits.")


def refuse_blanks(view: View, ids: np.ndarray, transforms: Iterable[str] = ()) -> None:
    """Refuse what only `one_hot` and `impute` can take, which should precede these transforms."""

    def advice(*added: str) -> str:
        whole = ", ".join([*added, *(name for name in transforms if name not in added)])
        return f"`{added[0]}` to the transforms: --set 'transforms=[{whole}]'"

    for column in view.categories:
        raise UserError(
            f"View {view.name!r}, column {view.column(column)} holds text, such as "
            f"{some(view.categories[column][:1])}. Add {advice('one_hot', 'impute')}"
        )
    cells = view.values.data if view.is_sparse else view.values
    if cells.size and np.isnan(cells.max()):
        raise UserError(
            f"{_first(view, ids, np.isnan(cells))} is blank, while other cells of that row are "
            f"not. To fill such cells in training and later, add {advice('impute')}"
        )


def _first(view: View, ids: np.ndarray, bad: np.ndarray) -> str:
    at = int(bad.argmax())
    if view.is_sparse:
        row = int(np.searchsorted(view.values.indptr, at, "right")) - 1
        column = view.values.indices[at]
    else:
        row, column = divmod(at, view.features)
    return f"View {view.name!r}, row {ids[view.rows[row]]}, column {view.column(column)}"
