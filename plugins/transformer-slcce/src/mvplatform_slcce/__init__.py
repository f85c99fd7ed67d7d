"""SLC_CE for mvplatform: the model, its fuser and its two losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mvplatform import hookimpl

if TYPE_CHECKING:
    from mvplatform import Fuser, Loss, Model


@hookimpl
def register_models() -> list[type[Model]]:
    from mvplatform_slcce.model import SLCCE

    return [SLCCE]


@hookimpl
def register_fusers() -> list[type[Fuser]]:
    from mvplatform_slcce.fuser import Adaptive

    return [Adaptive]


@hookimpl
def register_losses() -> list[type[Loss]]:
    from mvplatform_slcce.losses import FeatureConsistency, LabelConsistency

    return [FeatureConsistency, LabelConsistency]
