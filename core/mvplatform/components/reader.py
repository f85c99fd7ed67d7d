"""The base class of the `readers` kind."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from mvplatform.components.base import Component
from mvplatform.data.dataset import Dataset
from mvplatform.data.schema import Schema


class Reader(Component, ABC):
    """The base class of readers, each of which reads one file format.

    Users give a reader's settings as `views.KEY`, and a saved model remembers them.
    """

    kind = "readers"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of its files, in lower case, such as `.npz`."""
    own_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that it does not take over from a model that was trained on another format."""

    @classmethod
    def takes(cls, path: Path) -> bool:
        """Whether this file or folder is of its format. The path may not exist."""
        return path.name.lower().endswith(cls.suffixes)

    @abstractmethod
    def read(self, path: Path, expected: Schema | None = None) -> Dataset:
        """Return the data at the path, or raise a `UserError` that says why it cannot be read.

        For new rows, `expected` describes the model's data and may settle what is ambiguous. They
        may lack views and labels, and are matched to the model's views and columns afterwards.
        Their labels are needed only if `expected.with_labels` is set.
        """
