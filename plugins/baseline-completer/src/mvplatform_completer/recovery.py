"""Codes for the views that a row lacks."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mvplatform import Batch


def recover(
    codes: Tensor, batch: Batch, links: np.ndarray, predict: Callable[[int, int, Tensor], Tensor]
) -> Tensor:
    """(B, s, h) codes in which each absent one is the mean prediction from the row's other views.

    `links`, (s, s), marks the predictors that were trained. A view that no observed one is linked
    to waits for a later round, and is predicted from recovered codes.
    """
    known = batch.observed
    while (reached := known @ links & ~known).any():
        total = torch.zeros_like(codes)
        for source, target in np.argwhere(links).tolist():
            rows = batch.index(np.flatnonzero(known[:, source] & reached[:, target]))
            total[rows, target] += predict(source, target, codes[rows, source])
        # A code sums to 1, so this divides by the number of predictions.
        mean = torch.nn.functional.normalize(total, p=1, dim=2)
        codes = torch.where(batch.index(reached)[..., None], mean, codes)
        known = known | reached
    return codes
