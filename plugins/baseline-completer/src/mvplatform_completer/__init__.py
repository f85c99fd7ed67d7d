"""COMPLETER and DCP for mvplatform: the model and its two losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mvplatform import hookimpl

if TYPE_CHECKING:
    from mvplatform import Loss, Model


@hookimpl
def register_models() -> list[type[Model]]:
    from mvplatform_completer.model import Completer

    return [Completer]


@hookimpl
def register_losses() -> list[type[Loss]]:
    from mvplatform_completer.losses import DualPrediction, MutualInformation

    return [MutualInformation, DualPrediction]
