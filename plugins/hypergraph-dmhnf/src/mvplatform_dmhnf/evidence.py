"""What the features say of each training label, without having seen that label."""

import torch
from torch import Tensor

from mvplatform import Batch
from mvplatform.nn import unit_centred

MAX_VIEW_DIMS = 256
_RIDGES = (0.25, 1, 4, 16, 64, 256)


def leave_one_out_scores(data: Batch) -> Tensor:
    """(m, n): ridge regression of the labels' deviations from their rates, each row left out.

    With hat values h, leaving a row out costs nothing: s = (fit - h r) / (1 - h). The strength
    whose scores agree best with the given labels is kept.
    """
    assert data.labels is not None and data.known is not None
    rates = data.labels.sum(0) / data.known.sum(0).clamp_min(1)
    residual = (data.labels - rates) * data.known / data.known.mean(0).clamp_min(1e-6)
    features = _joined(data)
    energy, directions = torch.linalg.eigh((features.T @ features).double())
    rotated = features @ directions.to(features)
    explained, squares = rotated.T @ residual, rotated.square()

    def scores(ridge: float) -> Tensor:
        shrink = (1 / (energy.clamp_min(0) + ridge)).to(features)[:, None]
        hat = squares @ shrink
        return (rotated @ (explained * shrink) - hat * residual) / (1 - hat)

    def agreement(left_out: Tensor) -> float:
        return float((left_out * residual).sum() / left_out.norm().clamp_min(1e-12))

    return max(map(scores, _RIDGES), key=agreement)


def _joined(data: Batch) -> Tensor:
    """The views side by side: centred, of unit length, and 0 where absent."""
    blocks = []
    for x, positions in zip(data.views, data.positions, strict=True):
        if x.shape[1] > MAX_VIEW_DIMS:
            x = x - x.mean(0)
            x = x @ torch.svd_lowrank(x, min(MAX_VIEW_DIMS, len(x)))[2]
        x, _ = unit_centred(x)
        blocks.append(x.new_zeros(len(data), x.shape[1]).index_copy_(0, positions, x))
    return torch.cat(blocks, 1) / data.present.sum(1, keepdim=True).clamp_min(1).sqrt()
