"""The base class of the `transforms` kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from mvplatform.components.base import Component
from mvplatform.data.dataset import Dataset, View, ViewKind

if TYPE_CHECKING:
    import torch

Fitted = dict[str, Any]
"""What a transform learned of one view: arrays and JSON values. A `note` in it is printed."""


class Transform(Component, ABC):
    """Changes the features of one view at a time. What it learns, `fit` returns.

    It is built once for a model, so it may hold an encoder. Numbers arrive as float32, dense or
    sparse, and must not be changed in place.
    """

    kind = "transforms"
    device: torch.device
    """The model's device. It is set before the first `fit` or `apply`."""
    view_kinds: ClassVar[tuple[ViewKind, ...]] = ("numbers",)
    """The kinds of view that it changes; others pass it by. With `text`, it also gets the texts of
    a table's columns that no training row had, which are otherwise blank."""
    accepts_blanks: ClassVar[bool] = False
    """Whether it can take blank cells and text columns. Otherwise they are refused before it."""

    class Settings(Component.Settings):
        views: list[str | int] | None = Field(
            None, description="The views to change, by name or number; all by default."
        )

    @classmethod
    def check(cls, settings: Any, data: Dataset) -> None:
        """Raise `UserError`, before any fit, if the settings name what the raw data lacks."""

    def fit(self, view: View) -> Fitted:
        """Learn from the observed training rows."""
        return {}

    @abstractmethod
    def apply(self, view: View, fitted: Fitted) -> View | list[View]:
        """The same rows, of which there may be none, with new features.

        A list divides the view: the later transforms and the model get each as a view of its own.
        They need different names, and every row must stay in at least one.
        """
