"""A bound on the width of sparse views."""

from dataclasses import replace

import numpy as np
from pydantic import Field, PositiveInt

from mvplatform import Fitted, Transform, View


class FrequentColumns(Transform):
    """Keeps the columns of a wide sparse view that are non-zero in the most training rows.

    (rows, features) -> (rows, at most `limit`). Dense views are left alone.
    """

    name = "frequent_columns"

    class Settings(Transform.Settings):
        limit: PositiveInt = Field(8192, description="The most columns that a sparse view keeps.")

    def fit(self, view: View) -> Fitted:
        limit = self.settings.limit
        if not view.is_sparse or view.features <= limit:
            return {}
        counts = np.bincount(view.values.nonzero()[1], minlength=view.features)
        return {
            "kept": np.sort(np.argsort(-counts, kind="stable")[:limit]),
            "note": f"{view.name}: kept the {limit:,} most frequent of {view.features:,} columns",
        }

    def apply(self, view: View, fitted: Fitted) -> View:
        if not fitted:
            return view
        kept = fitted["kept"]
        names = view.columns and tuple(view.columns[column] for column in kept)
        return replace(view, values=view.values[:, kept], columns=names)
