"""Ridge regression of a view's principal components, with penalties chosen on left-out rows."""

from itertools import pairwise

import numpy as np

from mvplatform.data.splits import group_blocks

PENALTIES = np.logspace(-4, 4, 17)
_BANDS = (0, 2, 8, 32, None)
_ROWS_TO_CHOOSE_ON = 500


class Ridge:
    """The mean of two ridges: with a penalty for each band of components, and with a shared one.

    Later components are harder to predict, but on few rows a band's own penalty is a noisy choice.
    """

    def fit(self, inputs: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Returns each row's prediction by the regression that leaves its group out."""
        self.centre, self.offset = inputs.mean(0), targets.mean(0)
        centred = inputs - self.centre
        strengths, directions = _spectrum(centred)
        # The fit is basis @ (shrinkage * projected), and the intercept is not shrunk.
        constant = np.full(len(inputs), len(inputs) ** -0.5)
        basis = np.column_stack([centred @ directions / np.sqrt(strengths), constant])
        projected, blocks = basis.T @ targets, list(group_blocks(groups))

        def errors(rows: np.ndarray, penalty: float, band: slice = slice(None)) -> np.ndarray:
            root = np.sqrt(np.append(strengths / (strengths + penalty), 1))
            own = basis[rows] * root
            fitted = np.tensordot(own, root[:, None] * projected[:, band], 1)
            return _left_out(own, targets[:, band][rows] - fitted)

        some = [block[:: 1 + len(inputs) // _ROWS_TO_CHOOSE_ON] for block in blocks]
        losses = np.array(
            [sum(np.square(errors(rows, x)).sum((0, 1)) for rows in some) for x in PENALTIES]
        )
        shared = PENALTIES[losses.sum(1).argmin()]
        self.penalties, held_out = np.full((2, targets.shape[1]), shared), targets.copy()
        for band in (slice(*ends) for ends in pairwise(_BANDS) if ends[0] < targets.shape[1]):
            self.penalties[0, band] = own = PENALTIES[losses[:, band].sum(1).argmin()]
            for rows in blocks:
                held_out[rows, band] -= np.mean([errors(rows, x, band) for x in {own, shared}], 0)
        gains = np.mean([1 / (strengths[:, None] + x) for x in self.penalties], 0)
        self.weights = directions * np.sqrt(strengths) @ (gains * projected[:-1])
        return held_out

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray((inputs - self.centre) @ self.weights + self.offset)


def _spectrum(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of X'X that are not 0, and their vectors, from the smaller Gram matrix."""
    is_wide = centred.shape[1] > len(centred)
    strengths, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    strengths, vectors = strengths[kept := strengths > 1e-8], vectors[:, kept]
    return strengths, centred.T @ vectors / np.sqrt(strengths) if is_wide else vectors


def _left_out(own: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """(I - A A')^-1 residuals for each group, where A A' is its block of the hat matrix."""
    _, size, width = own.shape
    turned = own.transpose(0, 2, 1)
    if size == 1:
        return np.asarray(residuals / (1 - own @ turned))
    if size <= width:
        return np.linalg.solve(np.eye(size) - own @ turned, residuals)
    return np.asarray(
        residuals + own @ np.linalg.solve(np.eye(width) - turned @ own, turned @ residuals)
    )
