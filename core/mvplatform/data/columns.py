"""Telling free text from categories, and taking columns out of a view."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvplatform.data.building import blank_rows
from mvplatform.data.dataset import View

MAX_CATEGORIES = 50
"""A text column with more different values has too many for a plain 0/1 column each."""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
WORD = rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+"
"""A word. In scripts that have no spaces, such as Chinese, each character counts as one."""


def is_free_text(cells: np.ndarray) -> bool:
    """Whether these strings are phrases of several words, and more varied than categories are."""
    filled = [cell for cell in cells if cell]
    distinct = list(dict.fromkeys(filled))
    sample = [text[:200] for text in distinct[:1000]]
    words = np.mean([len(re.findall(rf"[{_UNSPACED}]|[^\s,;|]+", x)) for x in sample] or [0])
    if len(distinct) > MAX_CATEGORIES:
        return bool(words >= 1.5)
    return bool(words >= 3 and 2 * len(distinct) > len(filled))


def without(view: View, columns: Sequence[int]) -> View:
    """Return a dense view without these columns."""
    kept = np.delete(np.arange(view.features), list(columns)).tolist()
    categories = {to: view.categories[at] for to, at in enumerate(kept) if at in view.categories}
    names = view.names
    return replace(
        view,
        values=view.values[:, kept],
        columns=tuple(names[at] for at in kept),
        categories=categories,
    )


def divided(view: View, columns: Sequence[int], new: View, has_new: np.ndarray) -> list[View]:
    """Replace these columns of a view by the `new` view that was made from them.

    Each keeps the rows that it has something of. A row with nothing stays in the first.
    """
    if len(columns) == view.features:
        return [replace(new, name=view.name)]
    rest = without(view, columns)
    rest = rest.keep(~(blank_rows(rest.values) & has_new))
    return [rest, replace(new, name=f"{view.name} ({new.name})").keep(has_new)]
