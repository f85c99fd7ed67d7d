"""What both models share: a ridge for each view, blended over the views that a row has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform import Dataset, Model, Shape, Spec, Transform, View, default
from mvplatform_kernel.blend import Blend
from mvplatform_kernel.kernel import Choice
from mvplatform_kernel.migrations import migrated
from mvplatform_kernel.ridge import Ridge
from mvplatform_kernel.rows import compacted
from mvplatform_kernel.search import Search


class Fusion(Model):
    """S(x) = Blend(f_v(x_v) for each view v that x has), where each f_v is a `Ridge`."""

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            [], "Transforms to fit first. The model scales each view by itself."
        )
        search: Search = default({}, "The candidates among which each view's kernel is chosen.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.ridges: Any = nn.ModuleList(Ridge() for _ in shape.views)
        self.blend = Blend()
        self.remarks: list[str] = []

    def notes(self) -> list[str]:
        return self.remarks

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state | {"tensors": migrated(state["tensors"], self.shape.outputs)})

    def floats(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def with_every_view(data: Dataset, rows: np.ndarray) -> Dataset:
    """These rows, and one more for each view that none of them has, so that it has a kernel."""
    lacking = ~data.present[rows].any(0)
    return compacted(data.take(np.union1d(rows, data.present.argmax(0)[lacking])))


def constant_views(data: Dataset) -> list[str]:
    """A remark on each view whose rows are all the same."""
    return [
        f"{view.name}: all its training rows are the same, so its values tell nothing"
        for view in data.views
        if len(view.rows) > 1 and not (view.values.max(0) != view.values.min(0)).sum()
    ]


def key(view: View) -> str:
    """Where a view's choice stands in `chosen`."""
    return f"view {view.name}"


def recalled(chosen: Mapping[str, Any]) -> Choice:
    return Choice(*(chosen[name] for name in Choice._fields))
