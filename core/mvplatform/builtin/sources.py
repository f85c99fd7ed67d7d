"""The `views` components: a file of the user's, and the named data sets."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform.components.base import Settings
from mvplatform.components.source import Source
from mvplatform.data.dataset import Dataset, Labels, View
from mvplatform.data.matfile import read_mat

EMBEDDED = Path(__file__).parents[1] / "data" / "embedded"


def _read(found: dict[str, Any]) -> Dataset:
    given = next(found[key] for key in ("label", "labels", "Y") if key in found)
    rows = np.arange(len(given))
    cell = found.get("X", found.get("view"))
    if cell is None:
        arrays = {key: value for key, value in found.items() if not key.startswith(("label", "Y"))}
    else:
        names = found["features"] if isinstance(found.get("features"), list) else None
        arrays = dict(zip(names or [f"view{n}" for n in range(len(cell))], cell, strict=True))
    views = tuple(View(name, np.ascontiguousarray(x), rows) for name, x in arrays.items())
    if given.ndim == 1:
        values, classes = np.unique(given, return_inverse=True)
        return Dataset(rows, views, Labels.from_classes(classes, [str(v) for v in values]))
    names = tuple(map(str, found.get("label_names", range(given.shape[1]))))
    return Dataset(rows, views, Labels("multilabel", names, given > 0, np.ones(given.shape, bool)))


class File(Source):
    """A data file."""

    name = "file"

    class Settings(Settings):
        path: str = Field(description="The file or folder.")

    def load(self) -> Dataset:
        return _read(read_mat(Path(self.settings.path).expanduser()))


class Yeast(Source):
    """2,417 genes, 14 labels (Elisseeff and Weston 2001)."""

    name = "yeast"

    def load(self) -> Dataset:
        return _read(dict(np.load(EMBEDDED / f"{self.name}.npz")))


class Handwritten(Yeast):
    """2,000 digits in six views (R. Duin, UCI Multiple Features)."""

    name = "handwritten"


SOURCES: list[type[Source]] = [File, Yeast, Handwritten]
