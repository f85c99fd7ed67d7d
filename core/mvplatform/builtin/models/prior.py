"""The baseline that ignores the features."""

import numpy as np
import torch
from torch import Tensor

from mvplatform import Context, Dataset, Model, Spec, Task, Transform, default


class Prior(Model):
    """Baseline that predicts each label's training frequency, or each target's training mean."""

    name = "prior"
    accepts_blanks = True
    view_kinds = ("numbers", "text", "images")
    frequencies: Tensor

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            [], "No transforms are needed, because this model reads no features."
        )

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        return task.supervised

    def fit(self, train: Dataset, context: Context) -> None:
        assert train.labels
        baseline = self.shape.rules.baseline(train.labels)
        self.keep(frequencies=torch.tensor(baseline, device=self.device))

    def predict(self, data: Dataset) -> np.ndarray:
        return np.tile(self.frequencies.cpu().numpy(), (len(data), 1))
