"""The plain fuser."""

from torch import Tensor

from mvplatform import Fuser


class MaskedMean(Fuser):
    """z = sum_v w_v e_v / sum_v w_v, for embeddings (B, s, h) and presence weights (B, s)."""

    name = "masked_mean"

    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        shares = weights / weights.sum(1, keepdim=True).clamp_min(1e-12)
        return (shares[:, None] @ embeddings)[:, 0]
