"""What both models share: a ridge for each view, blended over the views that a row has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform import Dataset, Model, Shape, Spec, Transform, View, default
from mvplatform_kernel.blend import Blend
from mvplatform_kernel.kernel import Choice
from mvplatform_kernel.ridge import Ridge
from mvplatform_kernel.rows import compact
from mvplatform_kernel.search import Search


class Fusion(Model):
    """S(x) = Blend(f_v(x_v) for each view v that x has), where each f_v is a `Ridge`."""

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            ["frequent_columns"], "Fitted first. The model scales each view by itself."
        )
        search: Search = default({}, "The candidates among which each view's kernel is chosen.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.ridges: Any = nn.ModuleList(Ridge() for _ in shape.views)
        self.blend = Blend()

    def fused(self, data: Dataset) -> Tensor:
        """(rows, c): the blended scores of new rows."""
        pairs = zip(self.ridges, data.views, strict=True)
        return self.blend(*self.spread(data, [ridge(view.values) for ridge, view in pairs]))

    def spread(self, data: Dataset, scores: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Per-view (observed, c) scores as (rows, s, c), and the (rows, s) presence of views."""
        spread = scores[0].new_zeros(len(data), len(scores), scores[0].shape[1])
        for number, view in enumerate(data.views):
            spread[view.rows, number] = scores[number]
        return spread, self.floats(data.present)

    def diagnostics(self) -> dict[str, Tensor]:
        return {"view_weights": self.blend.influence}

    def record_weights(self, data: Dataset) -> None:
        for view, weight in zip(data.views, self.blend.influence.tolist(), strict=True):
            self.chosen[key(view)]["weight"] = round(weight, 3)

    def floats(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def with_every_view(data: Dataset, rows: np.ndarray) -> Dataset:
    """These rows, and one more for each view that none of them has, so that it has a kernel."""
    lacking = ~data.present[rows].any(0)
    data = data.take(np.union1d(rows, data.present.argmax(0)[lacking]))
    return replace(data, views=tuple(replace(x, values=compact(x.values)) for x in data.views))


def key(view: View) -> str:
    """Where a view's choice stands in `chosen`."""
    return f"view {view.name}"


def recalled(chosen: Mapping[str, Any]) -> Choice:
    return Choice(*(chosen[name] for name in Choice._fields))
