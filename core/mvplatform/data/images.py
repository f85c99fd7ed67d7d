"""Views of raw images. Only a `Path` stands for a file; a string is never opened as one."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvplatform.data.dataset import View
from mvplatform.errors import UserError

MAX_IMAGE_BYTES = 256 << 20


def holds_images(cells: Sequence[Any]) -> bool:
    """Whether these cells are images. Short bytes are categories, as SciPy reads ARFF."""
    return any(isinstance(x, Path) or (isinstance(x, bytes) and len(x) > 24) for x in cells)


def image_view(name: str, cells: Sequence[Any]) -> View:
    """Make a view of images from each sample's path or bytes. None or NaN means no image."""
    for row, cell in enumerate(cells):
        if isinstance(cell, Path) and not cell.is_file():
            raise UserError(f"The image {cell} is not a file.")
        if isinstance(cell, Path) and cell.stat().st_size > MAX_IMAGE_BYTES:
            raise UserError(f"The image {cell} is over {MAX_IMAGE_BYTES >> 20} MiB. Scale it down.")
        if isinstance(cell, str) and cell:
            raise UserError(f"Row {row} holds text among images. Give a pathlib.Path, or bytes.")
    rows = np.flatnonzero([isinstance(cell, Path | bytes) for cell in cells])
    values: np.ndarray = np.array([cells[row] for row in rows.tolist()], np.object_).reshape(-1, 1)
    return View(name, values, rows, kind="images")


def from_base64(view: View) -> View:
    """Decode a column of base64 text into images, as a JSON request must send them."""
    images = []
    for row, text in zip(view.rows, view.cells(0), strict=True):
        try:
            content = text.partition(",")[2] if text.startswith("data:") else text
            images.append(base64.b64decode("".join(content.split()), validate=True))
        except ValueError:
            raise UserError(
                f"View {view.name!r}, row {row} holds text that is not an image in base64. Text is "
                "never opened as a path: give a folder of images, or in Python a pathlib.Path."
            ) from None
    return View(view.name, np.array(images, object)[:, None], view.rows, kind="images")
