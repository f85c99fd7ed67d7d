"""What a view offers to a regression: its principal components, and Gaussian features of them."""

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.kernel_approximation import Nystroem
from sklearn.utils.extmath import randomized_svd

COMPONENTS = 256
LANDMARKS = 384
FAR = 10
"""Inputs are clipped at this many deviations."""
_BEND = 2
"""Beyond about this many deviations, an input grows only like its logarithm."""
_MIN_SCALE = 0.2


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The deviations along at most that many axes, and the (columns, axes) directions."""
    if min(centred.shape) > 2 * count:
        _, lengths, axes = randomized_svd(centred, count, n_iter=3, random_state=0)
    else:
        _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    return lengths[:count] / np.sqrt(len(centred)), axes[:count].T


def _damped(coded: np.ndarray) -> np.ndarray:
    """Shortens long tails, so that a few extreme cells do not decide the components."""
    return np.asarray(_BEND * np.arcsinh(coded.clip(-FAR, FAR) / _BEND))


class Basis:
    """Features whose inner product is the mean of a linear and a Gaussian kernel."""

    def __init__(self, coded: np.ndarray, rng: np.random.Generator) -> None:
        damped = _damped(coded)
        self.centre, self.scale = damped.mean(0), np.maximum(damped.std(0), _MIN_SCALE)
        deviations, axes = principal_axes((damped - self.centre) / self.scale, COMPONENTS)
        self.axes = axes / (np.linalg.norm(deviations) or 1)
        sample = self.linear(rng.permutation(coded)[:LANDMARKS])
        distances = pdist(sample, "sqeuclidean")
        width = np.median(distances[distances > 0]) if distances.any() else 1
        self.gaussian = Nystroem(gamma=1 / width, n_components=len(sample), random_state=0)
        self.spread = np.sqrt(self.gaussian.fit_transform(sample).var(0).sum()) or 1

    def linear(self, coded: np.ndarray) -> np.ndarray:
        return np.asarray((_damped(coded) - self.centre) / self.scale @ self.axes)

    def __call__(self, coded: np.ndarray) -> np.ndarray:
        linear = self.linear(coded)
        return np.hstack([linear, self.gaussian.transform(linear) / self.spread]) / np.sqrt(2)
