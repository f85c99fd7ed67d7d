"""The floor of every comparison."""

import numpy as np
import torch
from torch import Tensor

from mvplatform import Context, Dataset, Model, Spec, Transform, default


class Prior(Model):
    """Scores every row with each label's frequency among the known training labels."""

    name = "prior"
    accepts_blanks = True
    tasks = ("multilabel", "classification")
    frequencies: Tensor

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default([], "It reads no features.")

    def fit(self, train: Dataset, context: Context) -> None:
        assert train.labels
        self.keep(frequencies=torch.tensor(train.labels.frequencies, device=self.device))

    def predict(self, data: Dataset) -> np.ndarray:
        return np.tile(self.frequencies.cpu().numpy(), (len(data), 1))
