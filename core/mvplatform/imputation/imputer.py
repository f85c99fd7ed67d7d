"""The whole method: code the views, predict each from the others, and fill what is missing."""

from dataclasses import replace

import numpy as np

from mvplatform.data.cells import refuse_infinite
from mvplatform.data.copies import with_copies_grouped
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.limits import GIB, check_bytes
from mvplatform.data.streams import stream
from mvplatform.errors import UserError
from mvplatform.imputation.bases import FAR, Basis
from mvplatform.imputation.cells import Cells
from mvplatform.imputation.coding import Coding, dense
from mvplatform.imputation.stack import Inputs, Stack

MAX_BYTES = 4 * GIB
_FITTED_CELLS, _MIN_FITTED_ROWS, _MAX_FITTED_ROWS = 1 << 25, 500, 10_000
_BLOCK_CELLS = 1 << 22


class Imputer:
    """A missing view is its `Stack`'s prediction. A blank cell is that prediction, corrected by
    how the row's other cells depart from theirs."""

    def __init__(self, data: Dataset, seed: int = 0) -> None:
        rng = stream(seed, "impute")
        _refuse_unusable(data)
        data = with_copies_grouped(_sample(data.without_labels(), rng))
        groups = np.arange(len(data)) if data.groups is None else data.groups
        numeric = [
            (at, x) for at, x in enumerate(data.views) if x.kind == "numbers" and x.rows.size
        ]
        codings = {at: Coding(view) for at, view in numeric}
        self.codings = {at: coding for at, coding in codings.items() if coding.mean.size}
        """The coding of each view that can be filled, by the view's number."""
        if not self.codings:
            raise UserError("There is nothing to impute: no view holds numbers or categories.")
        coded = self._coded(data)
        self.cells = {at: Cells(values, rng) for at, values in coded.items()}
        full = {at: self.cells[at](values) for at, values in coded.items()}
        self.bases = {at: Basis(values, rng) for at, values in full.items()}
        inputs, self.stacks = self._inputs(data, coded), {at: Stack() for at in coded}
        self.departures = {}
        for at, coding in self.codings.items():
            held_out = self.stacks[at].fit(at, full[at] * coding.emphasis, inputs, groups)
            self.departures[at] = Cells(coded[at] - held_out / coding.emphasis, rng)

    def fill(self, data: Dataset) -> Dataset:
        """The data with every row in each view that it can fill. Observed cells are copied."""
        _refuse_unusable(data)
        filled = {at: np.full((len(data), x.width), np.nan) for at, x in self.codings.items()}
        step = max(1, _BLOCK_CELLS // sum(x.width + 1000 for x in self.codings.values()))
        for rows in np.split(np.arange(len(data)), np.arange(step, len(data), step)):
            for at, estimates in self._estimates(data.take(rows)).items():
                filled[at][rows] = estimates
        views = (
            _overlaid(view, filled[at], self.codings[at]) if at in filled else view
            for at, view in enumerate(data.views)
        )
        return replace(data, views=tuple(views))

    def _coded(self, data: Dataset) -> dict[int, np.ndarray]:
        return {at: coding.encode(data.views[at]) for at, coding in self.codings.items()}

    def _inputs(self, data: Dataset, coded: dict[int, np.ndarray]) -> Inputs:
        columns, features = {}, {}
        for at, basis in self.bases.items():
            columns[at] = np.full((len(data), coded[at].shape[1]), np.nan)
            features[at] = np.zeros((len(data), basis.axes.shape[1] + basis.gaussian.n_components))
            if len(rows := data.views[at].rows):
                columns[at][rows] = coded[at].clip(-FAR, FAR)
                features[at][rows] = basis(self.cells[at](coded[at]))
        linear = {at: basis.axes.shape[1] for at, basis in self.bases.items()}
        return Inputs(data.present, columns, features, linear)

    def _estimates(self, data: Dataset) -> dict[int, np.ndarray]:
        inputs, estimates = self._inputs(data, self._coded(data)), {}
        for at, coding in self.codings.items():
            values = inputs.columns[at].copy()
            rows = np.flatnonzero(np.isnan(values).any(1))
            predicted = self.stacks[at](inputs, rows) / coding.emphasis
            has = data.present[rows, at]
            predicted[has] += self.departures[at](values[rows[has]] - predicted[has])
            values[rows] = predicted
            estimates[at] = coding.decode(values)
        return estimates


def _refuse_unusable(data: Dataset) -> None:
    size = 8 * len(data) * sum(view.features for view in data.views)
    try:
        check_bytes("The filled views", size, MAX_BYTES)
    except UserError as error:
        raise UserError(f"{error} Give it fewer views or columns.") from None
    for view in data.views:
        refuse_infinite(view, data.ids)


def _sample(data: Dataset, rng: np.random.Generator) -> Dataset:
    """A sample of large data, which prefers rows with several views and covers every view."""
    width = sum(view.features for view in data.views)
    limit = np.clip(_FITTED_CELLS // width, _MIN_FITTED_ROWS, _MAX_FITTED_ROWS)
    if len(data) <= limit:
        return data
    order = rng.permutation(len(data))
    order = order[np.argsort(data.present[order].sum(1) < 2, kind="stable")]
    present = data.present[order]
    turn = np.where(present, present.cumsum(0), len(data)).min(1)
    return data.take(np.sort(order[np.argsort(turn, kind="stable")[:limit]]))


def _overlaid(view: View, estimates: np.ndarray, coding: Coding) -> View:
    """The view keeps its own texts, and gains those of the training rows that it lacks."""
    categories = dict(view.categories)
    for at, known in coding.texts.items():
        texts = categories[at] = tuple(dict.fromkeys([*categories.get(at, ()), *known]))
        estimates[:, at] = np.array([*map(texts.index, known)])[estimates[:, at].astype(int)]
    if len(view.rows):
        own = dense(view)
        estimates[view.rows] = np.where(np.isnan(own), estimates[view.rows], own)
    return replace(view, values=estimates, rows=np.arange(len(estimates)), categories=categories)
