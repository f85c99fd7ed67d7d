"""The loader of our MLflow models. A request holds the rows themselves, and never names a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mvplatform.data.arrays import from_arrays
from mvplatform.data.building import repeated
from mvplatform.data.dataset import Dataset
from mvplatform.data.messages import some
from mvplatform.errors import UserError
from mvplatform.records.trained import TrainedModel, load
from mvplatform.tracking.interface import column_names


class _Scorer:
    def __init__(self, model: TrainedModel) -> None:
        self.model = model
        views = [model.schema.views[at] for at in model.selected]
        self.columns = {view.name: column_names(view) for view in views}
        self.names = [name for columns in self.columns.values() for name in columns]

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """A data frame gives the columns of `mvp predict`. A dict or list of views gives scores."""
        if not isinstance(model_input, pd.DataFrame):
            return self._scores(_from_views(model_input))
        scores = self._scores(self._from_frame(model_input))
        return pd.DataFrame(self.model.rules.columns(self.model.names, scores), model_input.index)

    def _scores(self, data: Dataset) -> np.ndarray:
        rows = self.model.read(data)
        for view in (view for view in rows.views if view.kind == "images"):
            if not all(isinstance(cell, bytes) for cell in view.values.flat):
                raise UserError(f"View {view.name!r} takes the bytes of image files, not paths.")
        return self.model.pipeline.predict(rows)

    def _from_frame(self, frame: pd.DataFrame) -> Dataset:
        if twice := repeated(self.names):
            raise UserError(f"Two views both have {some(twice)}. Give the views as a dict.")
        # In the model's order, since numbered columns are matched by position.
        parts = {
            view: frame[[name for name in names if name in frame]].rename(columns=names)
            for view, names in self.columns.items()
        }
        parts = {view: part for view, part in parts.items() if part.notna().any(axis=None)}
        if not parts:
            raise UserError(
                f"The rows have no value in any of the model's columns: {some(self.names)}."
            )
        return from_arrays(parts)


def _from_views(views: Any) -> Dataset:
    if isinstance(views, Mapping):
        views = {name: _records_as_frame(rows) for name, rows in views.items()}
    return views if isinstance(views, Dataset) else from_arrays(views)


def _records_as_frame(rows: Any) -> Any:
    """In JSON, a view with text columns is a list of records, which MLflow makes an array."""
    items = rows.tolist() if isinstance(rows, np.ndarray) and rows.dtype == object else rows
    is_records = isinstance(items, list) and items and isinstance(items[0], dict)
    return pd.DataFrame(items) if is_records else rows


def _load_pyfunc(path: str) -> _Scorer:
    return _Scorer(load(path))
