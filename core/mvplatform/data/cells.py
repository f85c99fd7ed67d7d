"""Checks of single cells, which name the view, the row and the column."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mvplatform.data.columns import MAX_CATEGORIES, is_free_text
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


class RowError(UserError):
    """A transform's complaint about one of its view's observed rows, which is then named by id."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


@contextmanager
def naming_rows(view: View, ids: np.ndarray) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        row = ids[view.rows[error.position]]
        raise UserError(f"View {view.name!r}, row {row}: {error}") from error


def refuse_raw(view: View, taker: Any, transforms: Iterable[str]) -> None:
    """Refuse text or images that reach a model which takes neither."""
    if view.kind in taker.view_kinds:
        return
    advice = f"Add {_advice(transforms, 'tfidf')}"
    if view.kind != "text":
        advice = (
            'In a clone of mvplatform, run pip install ".[pretrained]", and then use '
            f"`mvp run auto_pretrained`, or add {_advice(transforms, 'image_encoder')}"
        )
    raise UserError(
        f"The view {view.name!r} holds raw {view.kind}, which the model {taker.name!r} cannot "
        f"take. {advice}. To leave it out, name the others: --set 'select_views=[NAME,NAME]'."
    )


def refuse_blanks(view: View, ids: np.ndarray, transforms: Iterable[str] = ()) -> None:
    """Refuse text columns and blank cells, and name what should precede these transforms."""
    for column in view.categories:
        free = any(is_free_text(view.cells(at)) for at in view.categories)
        many = free or max(map(len, view.categories.values())) > MAX_CATEGORIES
        added = ["dates", "tfidf", "many_categories"] * many + ["one_hot", "impute"]
        raise UserError(
            f"View {view.name!r}, column {view.column(column)} holds text, such as "
            f"{some(view.categories[column][:1])}. Add {_advice(transforms, *added)}"
        )
    cells = view.values.data if view.is_sparse else view.values
    if cells.size and np.isnan(cells.max()):
        raise UserError(
            f"{_first(view, ids, np.isnan(cells))} is blank, while other cells of that row are "
            f"not. To fill such cells in training and later, "
            f"add {_advice(transforms, 'impute')}"
        )


def _advice(transforms: Iterable[str], *added: str) -> str:
    whole = ", ".join([*added, *(name for name in transforms if name not in added)])
    return f"`{added[0]}` to the transforms: --set 'transforms=[{whole}]'"


def _first(view: View, ids: np.ndarray, bad: np.ndarray) -> str:
    at = int(bad.argmax())
    if view.is_sparse:
        row = int(np.searchsorted(view.values.indptr, at, "right")) - 1
        column = view.values.indices[at]
    else:
        row, column = divmod(at, view.features)
    return f"View {view.name!r}, row {ids[view.rows[row]]}, column {view.column(column)}"
