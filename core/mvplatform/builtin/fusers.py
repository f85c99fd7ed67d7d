"""The plain fuser."""

from torch import Tensor

from mvplatform import Batch, Fuser


class MaskedMean(Fuser):
    """Averages the embeddings of the views that a row has."""

    name = "masked_mean"

    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        shares = weights / weights.sum(1, keepdim=True).clamp_min(1e-12)
        return (shares[:, None] @ embeddings)[:, 0]

    def fuse_observed(self, per_view: list[Tensor], batch: Batch) -> Tensor:
        if type(self) is not MaskedMean:  # A subclass has a `forward` of its own.
            return super().fuse_observed(per_view, batch)
        total = per_view[0].new_zeros(len(batch), per_view[0].shape[1])
        for embeddings, positions in zip(per_view, batch.positions, strict=True):
            total.index_add_(0, positions, embeddings)
        return total / batch.present.sum(1, keepdim=True).clamp_min(1)
