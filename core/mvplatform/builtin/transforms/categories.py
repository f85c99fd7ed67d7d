"""Text columns with many different values, such as postcodes and diagnoses."""

from collections import Counter
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from mvplatform import Fitted, Transform, View
from mvplatform.data import MAX_CATEGORIES, divided, text_positions


class ManyCategories(Transform):
    """Moves text columns with many different values to a sparse view of 0/1 columns.

    Only values that recur in the training rows get a column, so names and serial numbers give
    none. A row with no such value lacks the new view. `one_hot` takes the other text columns.
    """

    name = "many_categories"
    view_kinds = ("numbers", "text")
    accepts_blanks = True

    class Settings(Transform.Settings):
        above: PositiveInt = Field(
            MAX_CATEGORIES, description="Columns with more different values than this are encoded."
        )
        max_values: PositiveInt = Field(
            2000, description="The largest number of values to keep in a column, by frequency."
        )

    def fit(self, view: View) -> Fitted:
        columns, values, counted = [], [], []
        for at in view.categories:
            counts = Counter(filter(None, view.cells(at)))
            if len(counts) > self.settings.above:
                common = counts.most_common(self.settings.max_values)
                columns.append(at)
                values.append(sorted(text for text, count in common if count > 1))
                counted.append(f"{view.column(at)} ({len(values[-1]):,} of {len(counts):,})")
        note = f"{view.name}: encoded the values that recur in {', '.join(counted)}"
        return {"columns": columns, "values": values, "note": note} if columns else {}

    def apply(self, view: View, fitted: Fitted) -> View | list[View]:
        if not fitted:
            return view
        pairs = list(zip(fitted["columns"], fitted["values"], strict=True))
        names = tuple(f"{view.names[at]}={text}" for at, known in pairs for text in known)
        values = sparse.csr_array((len(view.rows), 1), dtype=np.float32)
        if names:
            values = sparse.hstack([_indicators(view, *pair) for pair in pairs], format="csr")
        new = View("categories", values, view.rows, names or None)
        views = divided(view, fitted["columns"], new, np.diff(values.indptr) > 0)
        return views if names else views[:1]


def _indicators(view: View, column: int, known: list[str]) -> Any:
    places = np.array([*text_positions(view.categories[column], known), None], float)
    codes = places[np.nan_to_num(view.values[:, column], nan=-1).astype(int)]
    rows = np.flatnonzero(~np.isnan(codes))
    cells = (np.ones(len(rows), np.float32), (rows, codes[rows].astype(int)))
    return sparse.csr_array(cells, (len(codes), len(known)))
