"""Principal components."""

from dataclasses import replace

import numpy as np
from pydantic import Field, PositiveInt

from mvplatform import Fitted, Transform, View

MAX_EXACT_FEATURES = 1024


class Pca(Transform):
    """(x - mean) V diag(deviation)^-whiten, with V the leading principal directions.

    `dims` is lowered to the rank of the training rows. Views wider than 1,024 use a randomised
    SVD (Halko et al. 2011); a sparse one among them is centred after the projection.
    """

    name = "pca"

    class Settings(Transform.Settings):
        dims: PositiveInt = Field(256, description="The most components to keep.")
        whiten: float = Field(0.0, ge=0, le=1, description="0 keeps their scales; 1 levels them.")

    def fit(self, view: View) -> Fitted:
        x, dims = view.values, min(self.settings.dims, *view.values.shape)
        mean = x.mean(0, dtype=np.float64)
        if view.features <= MAX_EXACT_FEATURES:
            centred = (x.toarray() if view.is_sparse else x) - mean
            squares, vectors = np.linalg.eigh(centred.T @ centred)
            singular = np.sqrt(np.maximum(squares[::-1][:dims], 0))
            directions = vectors[:, ::-1][:, :dims]
        else:
            from sklearn.utils.extmath import randomized_svd

            centred = x if view.is_sparse else x - mean.astype(np.float32)
            _, singular, rows = randomized_svd(centred, dims, n_iter=2, random_state=0)
            directions = rows.T
        rank = max(1, int((singular > 1e-5 * singular[0]).sum()))
        deviation = np.where(singular[:rank] > 0, singular[:rank] / np.sqrt(x.shape[0]), 1)
        projection = directions[:, :rank] / deviation**self.settings.whiten
        return {"mean": mean.astype(np.float32), "projection": projection.astype(np.float32, "C")}

    def apply(self, view: View, fitted: Fitted) -> View:
        mean, projection = fitted["mean"], fitted["projection"]
        if view.is_sparse:
            values = view.values @ projection - mean @ projection
        else:
            values = (view.values - mean) @ projection
        return replace(view, values=values, columns=None)
