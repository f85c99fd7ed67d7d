"""Transforms for what real tables hold: blank cells and text columns."""

from dataclasses import replace

import numpy as np
from pydantic import Field, PositiveInt

from mvplatform import Fitted, Transform, UserError, View
from mvplatform.data import MAX_CATEGORIES, without


class Impute(Transform):
    """Fills each blank number with the median of its column in the training rows."""

    name = "impute"
    accepts_blanks = True

    def fit(self, view: View) -> Fitted:
        blanks = np.isnan(view.values.data if view.is_sparse else view.values)
        fill = np.zeros(view.features, np.float32)
        if not view.is_sparse:
            filled = ~blanks.all(0)
            median = np.nanmedian if blanks.any() else np.median
            fill[filled] = median(view.values[:, filled].T, axis=1, overwrite_input=True)
            text = list(view.categories)
            fill[text], blanks[:, text] = np.nan, False
        if not blanks.any():
            return {"fill": fill}
        how = "0" if view.is_sparse else "their columns' training medians"
        note = f"{view.name}: filled {blanks.sum()} blank training cells with {how}"
        return {"fill": fill, "note": note}

    def apply(self, view: View, fitted: Fitted) -> View:
        if not view.is_sparse:
            return replace(
                view, values=np.where(np.isnan(view.values), fitted["fill"], view.values)
            )
        values = view.values.copy()
        values.data = np.where(np.isnan(values.data), fitted["fill"][values.indices], values.data)
        return replace(view, values=values)


class OneHot(Transform):
    """Replaces each text column by a 0/1 column for each text in its training rows.

    A blank or unseen text gives all zeros.
    """

    name = "one_hot"
    accepts_blanks = True

    class Settings(Transform.Settings):
        max_values: PositiveInt = Field(
            MAX_CATEGORIES, description="A column with more texts is refused."
        )

    def fit(self, view: View) -> Fitted:
        seen: list[Fitted] = []
        for column, texts in view.categories.items():
            codes = np.unique(view.values[:, column])
            codes = codes[~np.isnan(codes)]
            if len(codes) > self.settings.max_values:
                raise UserError(
                    f"View {view.name!r}, column {view.column(column)} has {len(codes)} different "
                    f"texts, such as {texts[int(codes[0])]!r}; one_hot takes at most "
                    f"{self.settings.max_values}. Put `dates`, `tfidf` or `many_categories` "
                    "before it in the transforms, or raise transforms.one_hot.max_values."
                )
            seen.append({"column": column, "codes": codes})
        encoded = ", ".join(f"{view.column(s['column'])} ({len(s['codes'])} values)" for s in seen)
        return {"seen": seen} | (
            {"note": f"{view.name}: one-hot encoded {encoded}"} if seen else {}
        )

    def apply(self, view: View, fitted: Fitted) -> View:
        if not fitted["seen"]:
            return view
        numbers = without(view, [seen["column"] for seen in fitted["seen"]])
        blocks, names = [numbers.values], list(numbers.names)
        for seen in fitted["seen"]:
            at = seen["column"]
            blocks.append(view.values[:, [at]] == seen["codes"])
            names += [f"{view.names[at]}={view.categories[at][int(x)]}" for x in seen["codes"]]
        return replace(view, values=np.hstack(blocks), columns=tuple(names), categories={})
