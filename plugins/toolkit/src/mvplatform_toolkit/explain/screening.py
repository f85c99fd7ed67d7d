"""Finding the few columns that a model responds to, without trying them one by one.

Each pass gives a random half of every row's cells the values of another row. The rows are separate
experiments, so a few passes test thousands of columns. No label is used.
"""

from typing import Any

import numpy as np
from scipy import sparse

from mvplatform import Dataset, Pipeline, View
from mvplatform_toolkit.explain.held_out import HeldOut
from mvplatform_toolkit.explain.shuffling import donors, with_cells_from, with_values

_ROUNDS = 4
_MIN_PASSES, _MAX_PASSES = 3, 20
_ROWS_A_ROUND = 900


class _Responses:
    """For each column of a view, the evidence that changing it changes the scores."""

    def __init__(self, features: int, outputs: int) -> None:
        self.slope, self.slope_variance = np.zeros((features, outputs)), np.zeros(features)
        self.lift, self.lift_variance = np.zeros(features), np.zeros(features)

    def add(self, columns: np.ndarray, steps: Any, signs: Any, moves: np.ndarray) -> None:
        """`steps` are the changes of the cells. `signs` are 1 where a cell changed, and -1 where
        only chance kept it. `moves` are the changes of the same rows' scores."""
        sizes = np.square(moves).sum(1)
        if (noise := sizes.mean()) > 0:
            self.slope[columns] += steps.T @ moves / noise
            self.slope_variance[columns] += (steps * steps).T @ sizes / noise**2
            sizes = np.sqrt(sizes / noise)
            self.lift[columns] += signs.T @ (sizes := sizes - sizes.mean())
            self.lift_variance[columns] += abs(signs).T @ np.square(sizes)

    def strength(self) -> np.ndarray:
        """A z-score: of a trend, or else of any response, such as an interaction's."""
        tiny = np.finfo(float).tiny
        trend = np.sqrt(np.square(self.slope).sum(1) / (self.slope_variance + tiny))
        return np.asarray(np.maximum(trend, self.lift / np.sqrt(self.lift_variance + tiny)))


def candidates(held: HeldOut, count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """The `count` most promising (view, column) pairs, and every column of raw text or images.

    After each round the strongest columns are set aside and the weaker half is dropped. Neither is
    changed again, so that the next round measures the rest with less noise.
    """
    views = held.plan.data.views
    pairs = [(number, at) for number, view in enumerate(views) for at in range(view.features)]
    if not count or len(pairs) <= count:
        return pairs
    owner, column = np.array(pairs).T
    is_raw = np.array([view.kind != "numbers" for view in views])[owner]
    chosen, running = np.flatnonzero(is_raw).tolist(), np.flatnonzero(~is_raw)
    responses = [_Responses(view.features, held.scores.shape[1]) for view in views]
    before = np.split(held.scores, np.cumsum([len(test) for test in held.tests])[:-1])
    passes = int(np.clip(-(-_ROWS_A_ROUND // len(held)), _MIN_PASSES, _MAX_PASSES))
    for share in map(len, np.array_split(np.arange(count), _ROUNDS)[::-1]):
        columns = [column[running[owner[running] == number]] for number in range(len(views))]
        for pipeline, test, scores in zip(held.pipelines, held.tests, before, strict=True):
            for _ in range(passes):
                _probe(pipeline, test, scores, columns, responses, rng)
        strength = np.concatenate([x.strength() for x in responses])
        running = running[np.argsort(-strength[running], kind="stable")]
        chosen += running[:share].tolist()
        running = np.sort(running[share : share + max(count, len(running) // 2)])
    return [pairs[at] for at in chosen]


def _probe(
    pipeline: Pipeline,
    test: Dataset,
    scores: np.ndarray,
    columns: list[np.ndarray],
    responses: list[_Responses],
    rng: np.random.Generator,
) -> None:
    mixed = [_mixed(view, at, rng) for view, at in zip(test.views, columns, strict=True)]
    moves = (pipeline.predict(with_values(test, [x[0] for x in mixed])) - scores).astype(float)
    for view, at, (_, steps, signs), found in zip(
        test.views, columns, mixed, responses, strict=True
    ):
        if steps is not None:
            found.add(at, steps, signs, moves[view.rows])


def _mixed(view: View, columns: np.ndarray, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    """The view's values after one pass, with the steps and signs of these columns."""
    if not len(columns) or len(view.rows) < 2:
        return view.values, None, None
    own, source = view.values[:, columns], donors(len(view.rows), rng)
    if view.is_sparse:
        own = own.astype(float)
        gaps = sparse.coo_array(own[source] - own)
        swapped = rng.integers(2, size=gaps.nnz, dtype=bool)
        rows, at = gaps.row[swapped], columns[gaps.col[swapped]]
        steps, signs = (
            sparse.csr_array((data, gaps.coords), gaps.shape)
            for data in (np.nan_to_num(gaps.data) * swapped, 2.0 * swapped - 1)
        )
        return with_cells_from(view.values, rows, at, source[rows]), steps, signs
    other, swapped = own[source], rng.integers(2, size=own.shape, dtype=bool)
    values = view.values.copy()
    values[:, columns] = np.where(swapped, other, own)
    gaps = np.subtract(other, own, dtype=float)
    signs = (2.0 * swapped - 1) * (gaps != 0)
    return values, np.where(swapped & (gaps == gaps), gaps, 0), signs
