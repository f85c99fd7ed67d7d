"""A guard against values that no training row came near, such as a code for a missing value."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mvplatform import Part, View

FAR = 5
"""A cell is far out if it lies this many times its column's range beyond that range."""
MAX_FAR_SHARE = 0.02
SAMPLE_ROWS = 200


class Range(Part):
    """Replaces a far cell by its column's median, and drops the view of a row with many of them.

    In a column with a long tail or few values, a far cell may be real, so it is only clipped.
    """

    bounds: Tensor
    medians: Tensor
    """NaN in the columns that are only clipped."""

    def fit(self, view: View, device: torch.device) -> None:
        if view.is_sparse or not len(view.rows):
            return
        low, high = view.values.min(0).astype(float), view.values.max(0).astype(float)
        sample = np.sort(view.values[:SAMPLE_ROWS], axis=0).astype(float)
        first, median, third = sample[len(sample) * np.arange(1, 4) // 4]
        margin = np.where(high > low, FAR * (high - low), np.inf)
        medians = np.where(10 * (third - first) > high - low, median, np.nan)
        bounds = np.stack([low - margin, high + margin])
        self.keep(bounds=torch.tensor(bounds, device=device).float())
        self.keep(medians=torch.tensor(medians, device=device).float())

    def forward(self, view: View) -> View:
        if not hasattr(self, "bounds"):
            return view
        (low, high), medians = self.bounds.cpu().numpy(), self.medians.cpu().numpy()
        values = view.values.toarray() if view.is_sparse else view.values
        if not (far := (values < low) | (values > high)).any():
            return view
        far &= ~np.isnan(medians)
        values = np.where(far, medians, values.clip(low, high))
        return replace(view, values=values).keep(far.mean(1) <= MAX_FAR_SHARE)
