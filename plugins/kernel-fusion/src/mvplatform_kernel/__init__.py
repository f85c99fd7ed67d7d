"""Kernel models for mvplatform that choose their own settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mvplatform import hookimpl

if TYPE_CHECKING:
    from mvplatform import Model, Transform


@hookimpl
def register_models() -> list[type[Model]]:
    from mvplatform_kernel.clustering import KernelClustering
    from mvplatform_kernel.labels import KernelLabels

    return [KernelLabels, KernelClustering]


@hookimpl
def register_transforms() -> list[type[Transform]]:
    from mvplatform_kernel.columns import FrequentColumns

    return [FrequentColumns]
