"""From an embedding to logits."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform.components.part import Fitting, Part, Shape


class LabelHead(Part):
    """A linear layer from (B, width) embeddings to (B, n) logits.

    Its bias starts at the value that predicts the mean of each training label.
    """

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
    """Gives a clustering model its logits, by running k-means on the final embedding.

    Hold one in the model, return an `embedding` from `forward`, and give the head's output as the
    `logits`. The head needs no loss, because it is fitted when training ends. The logits are minus
    the squared distances to the centres, so a new row joins the nearest cluster.

    ```py
    def __init__(self, settings, shape):
        super().__init__(settings, shape)
        self.encoders = PerView(mlp([features, 32]) for features in shape.views)
        self.head = KMeansHead(32, shape)

    def forward(self, batch):
        views = self.encoders.encode(batch)
        z = views.sum(1) / batch.present.sum(1, keepdim=True)
        return {"view_embeddings": views, "embedding": z, "logits": self.head(z)}
    ```

    Such a model lists `losses` that train its embedding, such as a contrast between its views.
    """

    centres: Tensor
    """(clusters, width): the centres, which are 0 until training ends."""

    def __init__(self, width: int, shape: Shape) -> None:
        super().__init__()
        self.keep(centres=torch.zeros(shape.outputs, width))

    def finish(self, fitting: Fitting) -> None:
        embedding = fitting.outputs()["embedding"]
        self.keep(centres=kmeans(embedding, len(self.centres), fitting.context.rng("kmeans")))

    def forward(self, embedding: Tensor) -> Tensor:
        return -torch.cdist(embedding.detach(), self.centres).square()


def kmeans(points: Tensor, clusters: int, rng: np.random.Generator, restarts: int = 10) -> Tensor:
    """Run k-means, and return the best restart's (clusters, h) centres on the points' device."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    search = KMeans(clusters, n_init=restarts, random_state=int(rng.integers(2**31)))
    # Too few distinct points leave clusters empty, which the result flags.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search.fit(points.detach().cpu().numpy())
    return torch.as_tensor(search.cluster_centers_).to(points)
