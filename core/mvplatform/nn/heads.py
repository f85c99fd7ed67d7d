"""From an embedding to logits."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform.components.part import Fitting, Part, Shape


class LabelHead(Part):
    """A linear map whose bias starts where it predicts the training labels' mean."""

    def __init__(self, width: int, shape: Shape) -> None:
        super().__init__()
        self.linear = nn.Linear(width, shape.outputs)
        self.task = shape.rules

    def begin_epoch(self, epoch: int, fitting: Fitting) -> None:
        if epoch == 0 and fitting.targets:
            self.linear.bias[:] = self.task.first_logits(fitting.targets.rates)

    def forward(self, embedding: Tensor) -> Tensor:
        return self.linear(embedding)


class KMeansHead(Part):
    """Minus the squared distance to the centres that k-means finds in the final `embedding`.

    Hold one in a clustering model, return an `embedding` from `forward`, and give
    `head(embedding)` as the `logits`. It needs no loss: it is fitted when training ends.
    """

    centres: Tensor

    def __init__(self, width: int, shape: Shape) -> None:
        super().__init__()
        self.keep(centres=torch.zeros(shape.outputs, width))

    def finish(self, fitting: Fitting) -> None:
        embedding = fitting.outputs()["embedding"]
        self.keep(centres=kmeans(embedding, len(self.centres), fitting.context.rng("kmeans")))

    def forward(self, embedding: Tensor) -> Tensor:
        return -torch.cdist(embedding.detach(), self.centres).square()


def kmeans(points: Tensor, clusters: int, rng: np.random.Generator, restarts: int = 10) -> Tensor:
    """(clusters, h): the centres of the best restart, on the device of the points."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    search = KMeans(clusters, n_init=restarts, random_state=int(rng.integers(2**31)))
    # Too few distinct points leave clusters empty, which the result flags.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search.fit(points.detach().cpu().numpy())
    return torch.as_tensor(search.cluster_centers_).to(points)
