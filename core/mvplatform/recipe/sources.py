"""What `--data` names: a file, a folder or a named data set. Nothing here imports torch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvplatform.components.base import Settings, Spec
from mvplatform.components.source import Source
from mvplatform.recipe.document import Document
from mvplatform.recipe.validation import validated
from mvplatform.registry import Registry, bare, installed

PATH_SOURCE = "file"
"""The source that hands a path to whichever reader takes it."""


class _Views(Settings):
    views: Spec[Source]


def with_data(document: Document, data: str | os.PathLike[str], registry: Registry) -> Document:
    """The document with its `views` replaced. A name wins over a file; `./name` is the file."""
    if isinstance(data, str) and data in registry.owners("views") and data != PATH_SOURCE:
        return document.without("views").set("views", {"use": data}, "--data as")
    views = {"use": PATH_SOURCE, "path": os.fspath(data)}
    return document.without("views").set("views", views, "--data as", shipped=True)


def open_source(
    data: str | os.PathLike[str],
    overrides: Sequence[str] = (),
    trained_on: dict[str, Any] | None = None,
    registry: Registry | None = None,
) -> Source:
    """The source for a path or a name, with `views.KEY=VALUE` overrides.

    `trained_on` is what a saved model remembers: its source's `use`, `settings` and `suffix`.
    """
    registry = registry or installed()
    document = with_data(Document("data"), data, registry)
    views = document.values["views"]
    if trained_on:
        use, settings, suffix = (trained_on[key] for key in ("use", "settings", "suffix"))
        if views["use"] == bare(use) == PATH_SOURCE:
            views = views | {"inherited": settings}
        elif views["use"] == bare(use) or ("path" in views and suffix == Path(data).suffix):
            views = settings | views | {"use": use}
        document = document.without("views").set("views", views, "the model's", shipped=True)
    document = document.assigned(overrides)
    return validated(_Views, document.values, document, registry).views.build()
