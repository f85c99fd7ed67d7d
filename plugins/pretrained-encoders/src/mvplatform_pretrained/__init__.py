"""Transforms for mvplatform that encode text and images with pretrained models."""

from collections.abc import Iterable

from mvplatform import hookimpl


@hookimpl
def register_transforms() -> Iterable[type]:
    from mvplatform_pretrained.images import ImageEncoder
    from mvplatform_pretrained.text import TextEncoder

    return TextEncoder, ImageEncoder
