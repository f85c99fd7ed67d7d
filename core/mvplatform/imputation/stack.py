"""One view, predicted from whichever other views a row has."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from mvplatform.imputation.bases import COMPONENTS, principal_axes
from mvplatform.imputation.links import MAX_PAIRS, link_weights
from mvplatform.imputation.ridge import Ridge

_JOINT_WIDTH = 640
_MIN_GROUPS = 3
_WORTH_A_REFIT = 0.002
_MIN_ROWS_TO_WEIGH = 10


@dataclass(frozen=True)
class Inputs:
    """What each view offers, with a row for every sample."""

    present: np.ndarray
    columns: Mapping[int, np.ndarray]
    """Its standardised columns, which are NaN where they are not known."""
    features: Mapping[int, np.ndarray]
    linear: Mapping[int, int]
    """How many of each view's first features are principal components."""

    def rows_with(self, views: tuple[int, ...]) -> np.ndarray:
        return np.asarray(self.present[:, views].all(1))

    def of(self, views: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
        """All features of these views, or only their leading components if those are too many."""
        if len(views) == 1 or sum(self.features[at].shape[1] for at in views) <= _JOINT_WIDTH:
            return np.hstack([self.features[at][rows] for at in views])
        each = max(1, _JOINT_WIDTH // len(views))
        return np.hstack([self.features[at][rows, : min(each, self.linear[at])] for at in views])


class Stack:
    """A ridge regression on each other view and one on them all, and a weighted sum of those.

    A pattern of views has its own weights. They are not negative, and minimise the error of the
    left-out predictions for the training rows that have at least those views. Links between
    single columns then take up some of the error that is left.
    """

    def fit(self, view: int, targets: np.ndarray, inputs: Inputs, groups: np.ndarray) -> np.ndarray:
        """`targets` are of the rows that have the view. Returns their left-out predictions."""
        rows = np.flatnonzero(inputs.present[:, view])
        self.others = tuple(at for at in inputs.features if at != view)
        pairs = targets.shape[1] * sum(inputs.columns[at].shape[1] for at in self.others)
        self.links, held_out = None, self._fit_ridges(targets, inputs, rows, groups)
        if self.ridges and pairs <= MAX_PAIRS:
            columns = self._columns(inputs, rows)
            self.links = link_weights(columns, targets - held_out, groups[rows])
            # The ridges had strained to follow the links, at the cost of the other columns.
            if np.var(linked := self._linked(inputs, rows)) > _WORTH_A_REFIT * targets.var():
                held_out = self._fit_ridges(targets - linked, inputs, rows, groups)
                self.links = link_weights(columns, targets - held_out, groups[rows])
        return np.asarray(held_out + self._linked(inputs, rows))

    def _fit_ridges(
        self, targets: np.ndarray, inputs: Inputs, rows: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        _, self.axes = principal_axes(targets, COMPONENTS)
        targets, others = targets @ self.axes, self.others
        self.ridges: dict[tuple[int, ...], Ridge] = {}
        columns = []
        for views in dict.fromkeys([*((at,) for at in others), others] if others else ()):
            has = inputs.rows_with(views)[rows]
            if len(np.unique(groups[rows[has]])) >= _MIN_GROUPS:
                self.ridges[views], held_out = Ridge(), np.zeros_like(targets)
                given = inputs.of(views, rows[has])
                held_out[has] = self.ridges[views].fit(given, targets[has], groups[rows[has]])
                columns.append(held_out)
        both = np.stack([*columns, targets], 1)
        self.patterns, pattern, self.counts = np.unique(
            self._usable(inputs)[rows], axis=0, return_inverse=True, return_counts=True
        )
        self.grams = np.zeros((len(self.patterns), len(columns) + 1, len(columns) + 1))
        np.add.at(self.grams, pattern.ravel(), both @ both.transpose(0, 2, 1))
        weights = self._weights(inputs, rows)
        return np.asarray(np.einsum("rm,rmc->rc", weights, both[:, :-1]) @ self.axes.T)

    def __call__(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        """Predict these rows. One with no view that helps gets 0, which is the mean."""
        total = np.zeros((len(rows), self.axes.shape[1]))
        for weights, (views, ridge) in zip(
            self._weights(inputs, rows).T, self.ridges.items(), strict=True
        ):
            used = np.flatnonzero(weights)
            total[used] += weights[used, None] * ridge(inputs.of(views, rows[used]))
        return np.asarray(total @ self.axes.T + self._linked(inputs, rows))

    def _columns(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        return np.hstack([inputs.columns[at][rows] for at in self.others])

    def _linked(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray | float:
        return 0 if self.links is None else np.nan_to_num(self._columns(inputs, rows)) @ self.links

    def _usable(self, inputs: Inputs) -> np.ndarray:
        """(rows, ridges) bool."""
        usable = [inputs.rows_with(views) for views in self.ridges]
        return np.array(usable, bool).reshape(len(usable), len(inputs.present)).T

    def _weights(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        patterns, pattern = np.unique(self._usable(inputs)[rows], axis=0, return_inverse=True)
        weights = np.zeros(patterns.shape)
        for own, usable in zip(weights, patterns, strict=True):
            # Where few training rows have all these views, the least helpful one is done without.
            members = np.flatnonzero(usable).tolist()
            while (
                len(members) > 1 and self.counts[self._having(members)].sum() < _MIN_ROWS_TO_WEIGH
            ):
                members.remove(min(members, key=lambda at: self._fitted([at])[1]))
            if members:
                own[members] = self._fitted(members)[0]
        return np.asarray(weights[pattern.ravel()])

    def _having(self, members: list[int]) -> np.ndarray:
        return np.asarray(self.patterns[:, members].all(1))

    def _fitted(self, members: list[int]) -> tuple[np.ndarray, float]:
        """Their weights, and the share of the variance that these explain."""
        gram = self.grams[self._having(members)].sum(0)[np.ix_([*members, -1], [*members, -1])]
        # A penalty the size of one row's variance keeps similar members' weights from being noisy.
        unevenness = np.pad(np.eye(len(members)) - 1 / len(members), (0, 1))
        gram = gram + gram[-1, -1] / self.counts.sum() * unevenness
        root = np.linalg.cholesky(gram / (gram.max() or 1) + 1e-9 * np.eye(len(gram))).T
        weights, left = nnls(root[:, :-1], root[:, -1])
        return weights, float(1 - left**2 / np.square(root[:, -1]).sum())
