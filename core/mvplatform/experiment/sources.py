"""What `--data` names: a file, a folder or a named data set. Nothing here imports torch."""

import os
from collections.abc import Sequence
from typing import Any

from mvplatform.components.base import Settings, Spec
from mvplatform.components.source import Source
from mvplatform.experiment.document import Document
from mvplatform.experiment.problems import validated
from mvplatform.registry import Registry, installed


class _Views(Settings):
    views: Spec[Source]


def with_data(document: Document, data: str | os.PathLike[str], registry: Registry) -> Document:
    """The document with its `views` replaced. A name wins over a file; `./name` is the file."""
    named = isinstance(data, str) and data in registry.owners("views") and data != "file"
    views: dict[str, Any] = {"use": data} if named else {"use": "file", "path": os.fspath(data)}
    return document.without("views").set("views", views, "--data as")


def open_source(
    data: str | os.PathLike[str],
    overrides: Sequence[str] = (),
    reader: dict[str, Any] | None = None,
) -> Source:
    """The source for a path or a name. A file gets `reader` settings, then `views.KEY=VALUE`s."""
    document = with_data(Document("data"), data, installed())
    if reader and document.values["views"]["use"] == "file":
        document = document.set("views", reader, "the model's")
    document = document.assigned(overrides)
    return validated(_Views, document.values, document, installed()).views.build()
