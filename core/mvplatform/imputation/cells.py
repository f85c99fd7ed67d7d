"""Blank cells, from the other cells of their row."""

import numpy as np
from scipy import sparse

from mvplatform.imputation.bases import principal_axes

_RANK = 32
_NOISES = (1e6, 10, 3, 1, 0.3, 0.1, 0.03, 0.01)
_ROWS_TO_CHOOSE_ON = 300
_HIDDEN = 0.1


class Cells:
    """Fills a cell with its conditional mean under the factor model x = W z + noise.

    The noise variance is the one that best recovers some cells that are hidden for the purpose.
    """

    def __init__(self, centred: np.ndarray, rng: np.random.Generator) -> None:
        rows = rng.permutation(len(centred))[:_ROWS_TO_CHOOSE_ON]
        truth, fewer = centred[rows], centred.copy()
        hidden = (rng.random(truth.shape) < _HIDDEN) & ~np.isnan(truth)
        fewer[rows] = np.where(hidden, np.nan, truth)
        self.loadings = _loadings(fewer)
        guesses = self._guesses(fewer[rows], _NOISES)
        self.noise = _NOISES[np.argmin([np.square(x - truth)[hidden].sum() for x in guesses])]
        self.loadings = _loadings(centred)

    def __call__(self, centred: np.ndarray) -> np.ndarray:
        """The same rows with no blank."""
        blank, full = np.isnan(centred), centred.copy()
        if len(rows := np.flatnonzero(blank.any(1))):
            [guess] = self._guesses(centred[rows], (self.noise,))
            full[rows] = np.where(blank[rows], guess, centred[rows])
        return full

    def _guesses(self, centred: np.ndarray, noises: tuple[float, ...]) -> list[np.ndarray]:
        loadings, rank = self.loadings, self.loadings.shape[1]
        products = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
        lacking = sparse.csr_array(np.isnan(centred)) @ products
        grams = loadings.T @ loadings - lacking.reshape(-1, rank, rank)
        seen = (np.nan_to_num(centred) @ loadings)[..., None]
        factors = (np.linalg.solve(grams + x * np.eye(rank), seen)[..., 0] for x in noises)
        return [z @ loadings.T for z in factors]


def _loadings(centred: np.ndarray) -> np.ndarray:
    known = np.maximum(0.1, 1 - np.isnan(centred).mean(0))
    deviations, axes = principal_axes(np.nan_to_num(centred) / known, _RANK)
    return np.asarray(axes * deviations)
