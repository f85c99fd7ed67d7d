"""The base class of the `views` kind."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from mvplatform.components.base import Component
from mvplatform.data.dataset import Dataset
from mvplatform.data.schema import Schema


class Source(Component, ABC):
    """Yields a data set."""

    kind = "views"

    @abstractmethod
    def load(self) -> Dataset:
        """The data, or a `UserError` that says why it cannot be had."""

    def load_like(self, schema: Schema) -> Dataset:
        """New rows for a model of this schema, which may settle what is ambiguous."""
        return self.load()

    def remembered(self) -> dict[str, Any]:
        """The settings that a saved model keeps, to read new rows with."""
        return dict(self.settings.model_dump(mode="json", exclude_defaults=True, exclude={"path"}))

    def locate(self, name: str) -> Path:
        """Where a companion file, such as a fold file, lies."""
        return Path(name).expanduser()
