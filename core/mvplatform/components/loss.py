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
    """The base class of losses, which turn a model's named outputs into a scalar to minimise.

    A loss may have parameters of its own, which are trained and saved with the model.
    """

    kind = "losses"
    needs: ClassVar[tuple[str, ...]] = ()
    """The names of the outputs that it reads, from the model, a fuser or an earlier loss."""
    optional_needs: ClassVar[tuple[str, ...]] = ()
    """Outputs that it reads where they are provided, and can do without."""

    class Settings(Component.Settings):
        weight: float = Field(1.0, ge=0, description="The weight of this loss in the objective.")
        start: int = Field(
            0,
            ge=0,
            description="The first epoch in which this loss counts. Epochs are numbered from 0.",
        )
        ramp_up: int = Field(
            0,
            ge=0,
            description="The number of epochs over which the weight of this loss rises linearly "
            "to its full value.",
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings)
        self.shape = shape
        """The task and the sizes that it was built for."""

    @classmethod
    def needed(cls, settings: Any) -> Iterable[str]:
        """Return `needs`. Override this if the outputs that it reads depend on the settings."""
        return cls.needs

    @property
    def first_epoch(self) -> int:
        return self.settings.start

    @abstractmethod
    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        """Return the unweighted loss, or 0 if the batch gives it nothing to work on."""
