"""From an image's file to upright RGB pixels of a bounded size."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mvplatform.data import RowError

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
MAX_PIXELS = 80_000_000
MAX_ASPECT = 50
"""A processor scales the short side up, so a thin strip would grow without bound."""
_ENOUGH = (1024, 1024)
"""A larger JPEG is decoded at a fraction of its size, which is several times faster."""


def read_image(cell: Path | bytes, position: int) -> Image.Image:
    """Only a `Path` is opened. A string never names a file."""
    name = f"The image {cell}" if isinstance(cell, Path) else "The image"
    too_large = f"{name} has over {MAX_PIXELS:,} pixels. Scale it down."
    try:
        source = cell if isinstance(cell, Path) else io.BytesIO(cell)
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                problem = too_large
            elif max(image.size) > MAX_ASPECT * min(image.size):
                problem = f"{name} is over {MAX_ASPECT} times as long as it is wide. Crop it."
            else:
                image.draft("RGB", _ENOUGH)
                return _rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        problem = too_large
    except Exception:  # Each decoder has errors of its own.
        problem = f"{name} is damaged, or is none of {', '.join(FORMATS)}. Replace or remove it."
    raise RowError(problem, position)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would clip a 16-bit scan to white.
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        levels -= levels.min()
        image = Image.fromarray((levels * (255 / (levels.max() or 1))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
