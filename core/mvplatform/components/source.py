"""The base class of the `views` kind."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from mvplatform.components.base import Component
from mvplatform.data.dataset import Dataset
from mvplatform.data.schema import Schema


class Source(Component, ABC):
    """The base class of data sets that a recipe can name in `views`."""

    kind = "views"

    @abstractmethod
    def load(self) -> Dataset:
        """Return the data, or raise a `UserError` that says why it cannot be loaded."""

    def load_like(self, schema: Schema) -> Dataset:
        """Load new rows for a saved model, whose schema may settle an ambiguous layout."""
        return self.load()

    def remembered(self) -> dict[str, Any]:
        """The settings that a saved model keeps, to read new rows with."""
        return dict(self.settings.model_dump(mode="json", exclude_defaults=True, exclude={"path"}))

    def locate(self, name: str) -> Path:
        """Return the path of a file that belongs with the data, such as a fold file."""
        return Path(name).expanduser()
