"""The base class of the `fusers` kind."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from mvplatform.components.base import Component
from mvplatform.components.batch import Batch
from mvplatform.components.part import Part, Shape


class Fuser(Component, Part, ABC):
    """The base class of fusers, which merge the embeddings of a row's views into one.

    There are `len(shape.views)` embeddings, each of width `shape.width`.
    """

    kind = "fusers"

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings)
        self.shape = shape
        """The task and the sizes that it was built for."""

    @abstractmethod
    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        """Merge (B, s, h) embeddings with non-negative (B, s) weights into one (B, h) tensor.

        An embedding of weight 0 must have no effect, and a row whose weights are all 0 must stay
        finite.
        """

    def fuse_observed(self, per_view: list[Tensor], batch: Batch) -> Tensor:
        """Merge each view's (observed, h) embeddings. Override it to skip the (B, s, h) tensor."""
        return self(batch.spread(per_view), batch.present)
