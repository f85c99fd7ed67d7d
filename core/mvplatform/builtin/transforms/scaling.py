"""Transforms that rescale columns or rows. A sparse view stays sparse, so it is never shifted."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform import Fitted, Transform, View


class _Affine(Transform):
    def apply(self, view: View, fitted: Fitted) -> View:
        if view.is_sparse and not fitted["shift"].any():
            return replace(view, values=(view.values * fitted["scale"]).tocsr())
        values = (view.values.toarray() if view.is_sparse else view.values) - fitted["shift"]
        values *= fitted["scale"]
        return replace(view, values=values)


class Standardize(_Affine):
    """(x - mean) / deviation in each column. A column that is constant in training becomes 0."""

    name = "standardize"

    def fit(self, view: View) -> Fitted:
        x = view.values
        if view.is_sparse:
            x = x.astype(np.float64)
            shift, variance = np.zeros(view.features), (x * x).mean(0) - x.mean(0) ** 2
        else:
            shift, variance = x.mean(0, dtype=np.float64), x.var(0, dtype=np.float64)
        low, high = _extremes(x)
        return _affine(shift, np.sqrt(np.maximum(variance, 0)) * (high > low))


class MinMax(_Affine):
    """(x - min) / (max - min), so that the training values lie between 0 and 1."""

    name = "minmax"

    class Settings(Transform.Settings):
        per_column: bool = Field(True, description="Each column alone, or one range for the view.")

    def fit(self, view: View) -> Fitted:
        low, high = _extremes(view.values)
        if not self.settings.per_column:
            low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
        if view.is_sparse:
            return _affine(np.zeros_like(low), np.maximum(high, -low))
        return _affine(low, high - low)


class Normalize(Transform):
    """x / |x|: each row gets length 1, or stays 0."""

    name = "normalize"

    class Settings(Transform.Settings):
        order: int = Field(2, ge=1, le=2, description="2 for Euclidean length, 1 for the sum.")

    def apply(self, view: View, fitted: Fitted) -> View:
        return replace(view, values=_unit_rows(view, self.settings.order))


class Hellinger(Transform):
    """sign(x) sqrt(|x| / sum |x|) in each row, for histograms and counts.

    Euclidean distance then equals Hellinger distance. A negative value keeps its sign.
    """

    name = "hellinger"

    def apply(self, view: View, fitted: Fitted) -> View:
        values = _unit_rows(view, 1)
        cells = values.data if view.is_sparse else values
        for block in _blocks(cells):
            np.copysign(np.sqrt(np.abs(block)), block, out=block)
        return replace(view, values=values)


def _unit_rows(view: View, order: int) -> Any:
    x = view.values
    if view.is_sparse:
        sizes = (abs(x.astype(np.float64)) ** order).sum(1)
    elif order == 2:
        sizes = np.einsum("ij,ij->i", x, x, dtype=np.float64)
    else:
        sizes = np.concatenate([np.abs(block).sum(1, dtype=np.float64) for block in _blocks(x)])
    scaled = x * _inverse(sizes ** (1 / order))[:, None]
    return scaled.tocsr() if view.is_sparse else scaled


def _blocks(values: np.ndarray) -> list[np.ndarray]:
    """Views of a few rows each, whose temporaries stay in the cache."""
    return np.array_split(values, max(1, min(len(values), values.size >> 16)))


def _extremes(values: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(0), values.max(0)
    return (low, high) if isinstance(low, np.ndarray) else (low.toarray(), high.toarray())


def _affine(shift: np.ndarray, spread: np.ndarray) -> Fitted:
    return {"shift": shift.astype(np.float32), "scale": _inverse(spread)}


def _inverse(values: np.ndarray) -> np.ndarray:
    return (1 / np.where(values > 1e-30, values, np.inf)).astype(np.float32)
