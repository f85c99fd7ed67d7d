"""The encoder of one view."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Fitting, Part
from mvplatform.nn import BatchNorm, mlp


class Encoder(Part):
    """An MLP that trains on noisy input, so that it cannot match two views by their accidents.

    With `normalize`, every layer has batch norm and the embedding has length sqrt(h).
    """

    spread: Tensor

    def __init__(self, view: int, widths: Sequence[int], noise: float, normalize: bool) -> None:
        super().__init__()
        self.view, self.noise, self.normalize = view, noise, normalize
        self.layers = mlp(widths, norm=normalize)
        if normalize:
            self.layers.append(BatchNorm(widths[-1], affine=False))

    def prepare(self, fitting: Fitting) -> None:
        self.keep(spread=fitting.data.views[self.view].var(0, correction=0).mean().sqrt())

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.noise:
            x = torch.addcmul(x, torch.randn_like(x), self.spread, value=self.noise)
        embedding = self.layers(x)
        return functional.rms_norm(embedding, embedding.shape[1:]) if self.normalize else embedding
