"""The base class of the `transforms` kind."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from pydantic import Field

from mvplatform.components.base import Component
from mvplatform.data.dataset import View

Fitted = dict[str, Any]
"""What a transform learned of one view: arrays and JSON values. A `note` in it is printed."""


class Transform(Component, ABC):
    """Changes the features of one view at a time. It holds no state: `fit` returns that.

    Values arrive as float32, dense or sparse, and must not be changed in place.
    """

    kind = "transforms"
    accepts_blanks: ClassVar[bool] = False
    """Whether it can take blank cells and text columns. Otherwise they are refused before it."""

    class Settings(Component.Settings):
        views: list[str | int] | None = Field(
            None, description="The views to change, by name or number; all by default."
        )

    def fit(self, view: View) -> Fitted:
        """Learn from the observed training rows."""
        return {}

    @abstractmethod
    def apply(self, view: View, fitted: Fitted) -> View:
        """The same rows, of which there may be none, with new features."""
