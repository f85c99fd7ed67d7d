"""Picking views by name or by number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvplatform.data.dataset import Dataset
from mvplatform.errors import UserError, choices


def view_numbers(data: Dataset, wanted: Sequence[str | int] | None) -> list[int]:
    """The positions of these views; of all views for None."""
    names = [view.name for view in data.views]
    numbers = []
    for view in range(len(names)) if wanted is None else wanted:
        if view not in names and view not in range(len(names)):
            raise UserError(
                f"The data has no view {view!r}: its views are numbered 0 to {len(names) - 1}. "
                + choices(str(view), names)
            )
        numbers.append(names.index(view) if isinstance(view, str) else view)
    if len(set(numbers)) < len(numbers):
        raise UserError(f"The list of views {wanted} names one of them twice.")
    return numbers


def select_views(data: Dataset, numbers: Sequence[int]) -> Dataset:
    selected = replace(data, views=tuple(data.views[number] for number in numbers))
    refuse_bare_rows(selected.present, "select_views")
    return selected


def refuse_bare_rows(present: np.ndarray, cause: str) -> None:
    if bare := int((~present.any(1)).sum()):
        raise UserError(f"{cause} would leave {bare} of {len(present)} rows with no selected view.")
