"""What a saved model keeps of the rows that it was fitted on, to judge new rows by."""

from dataclasses import dataclass, replace

import numpy as np

from mvplatform.data.copies import find_copies, row_hashes
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.messages import log, some

_SAMPLE_ROWS = 512
_FAR = 10
"""A cell is far out if it lies this many times its column's range beyond that range."""


@dataclass(frozen=True)
class Profile:
    """A summary of one view's training rows."""

    hashes: np.ndarray
    """The hashes of up to 512 evenly spaced rows."""
    medians: np.ndarray | None = None
    """(features,): the medians of those rows, which stand in for a column that new rows lack."""
    bounds: np.ndarray | None = None
    """(2, features): the least and the greatest value of each column."""

    @classmethod
    def of(cls, view: View) -> "Profile":
        sample = view.keep(np.arange(0, len(view.rows), 1 + len(view.rows) // _SAMPLE_ROWS))
        if view.kind != "numbers" or view.is_sparse or not len(view.rows):
            return cls(_hashes(_plain(sample)))
        ordered = np.sort(sample.values, axis=0)  # Blanks come last.
        medians = ordered[(ordered == ordered).sum(0) // 2, np.arange(view.features)].astype(float)
        bounds = _bounds(view)
        medians[list(view.categories)] = bounds[:, list(view.categories)] = np.nan
        return cls(_hashes(_plain(sample)), medians if view.columns else None, bounds)

    def count_seen(self, view: View) -> int:
        """How many of these rows are surely training rows. Rows that agree by chance are not."""
        rows = _plain(view)
        if not len(equal := np.flatnonzero(np.isin(_hashes(rows), self.hashes))):
            return 0
        originals = find_copies(rows.join(rows.take(equal)))
        return 0 if originals is None else int((originals[len(rows) :] < len(rows)).sum())

    def warn_of_far_cells(self, view: View) -> None:
        if self.bounds is None or not len(view.rows):
            return
        (low, high), (least, most) = self.bounds, _bounds(view)
        with np.errstate(invalid="ignore", over="ignore"):
            far = (high > low) & (np.fmax(low - least, most - high) > _FAR * (high - low))
        if len(columns := np.flatnonzero(far)):
            at = columns[0]
            value = least[at] if low[at] - least[at] > most[at] - high[at] else most[at]
            log.warning(
                f"View {view.name!r} has values far outside those of the training rows in the "
                f"columns {some(view.columns[x] if view.columns else x for x in columns)}, such as "
                f"{value:g} against {low[at]:g} to {high[at]:g}. If that is a code for a missing "
                "value, make it blank."
            )


def _bounds(view: View) -> np.ndarray:
    return np.array([extreme.reduce(view.values) for extreme in (np.fmin, np.fmax)], float)


def _plain(view: View) -> Dataset:
    """The view's rows in a form that does not depend on the file: float32, with no text codes."""
    values = view.values
    if view.kind == "numbers":
        if view.categories:
            values = values[:, np.delete(np.arange(view.features), list(view.categories))]
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
    if view.is_sparse:
        values = values.sorted_indices()
        values.indices, values.indptr = (
            x.astype(np.int64) for x in (values.indices, values.indptr)
        )
    rows = np.arange(len(view.rows))
    return Dataset(rows, (replace(view, values=values, rows=rows, columns=None, categories={}),))


def _hashes(rows: Dataset) -> np.ndarray:
    return row_hashes(rows)[:, 0].view(np.int64)
