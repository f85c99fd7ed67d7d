"""The base class of the `fusers` kind."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from mvplatform.components.base import Component
from mvplatform.components.batch import Batch
from mvplatform.components.part import Part, Shape


class Fuser(Component, Part, ABC):
    """Merges `len(shape.views)` embeddings of width `shape.width` into one."""

    kind = "fusers"

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings)
        self.shape = shape

    @abstractmethod
    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        """(B, s, h) and non-negative presence weights (B, s) -> (B, h).

        An embedding of weight 0 has no effect, and a row whose weights are all 0 stays finite.
        """

    def fuse_observed(self, per_view: list[Tensor], batch: Batch) -> Tensor:
        """The same from each view's (observed, h) embeddings. It may skip the (B, s, h) tensor."""
        return self(batch.spread(per_view), batch.present)
