"""The base class of the `losses` kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from mvplatform.components.base import Component
from mvplatform.components.batch import Batch
from mvplatform.components.part import Outputs, Part, Shape


class Loss(Component, Part, ABC):
    """Turns named model outputs into a scalar. It may have parameters of its own."""

    kind = "losses"
    needs: ClassVar[tuple[str, ...]] = ()
    """The outputs that it reads: the model's, a fuser's, or an earlier loss's."""
    optional_needs: ClassVar[tuple[str, ...]] = ()
    """Outputs that it reads where they are provided, and can do without."""

    class Settings(Component.Settings):
        weight: float = Field(1.0, ge=0, description="Its factor in the total loss.")
        start: int = Field(0, ge=0, description="The first epoch, from 0, in which it counts.")
        ramp_up: int = Field(
            0, ge=0, description="The number of epochs over which its weight rises linearly."
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings)
        self.shape = shape

    @classmethod
    def needed(cls, settings: Any) -> Iterable[str]:
        """`needs`; override this where it depends on the settings."""
        return cls.needs

    @property
    def first_epoch(self) -> int:
        return self.settings.start

    @abstractmethod
    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        """The unweighted loss. It is 0 for a batch that gives it nothing to work on."""
