"""DIVIDE: contrast within and across views, against a teacher whose random walks find positives."""

from copy import deepcopy

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mvplatform import Batch, Fitting, Loss, Outputs, Shape, Spec, Training, default
from mvplatform.nn import BatchNorm, KMeansHead, PerView, mlp
from mvplatform_clustering.blocks import DeepClustering, cosines, mean
from mvplatform_clustering.limits import QuadraticLoss


class Divide(DeepClustering):
    """Decoupled contrastive clustering with high-order random walks (Lu et al., AAAI 2024).

        z^v = f_v(x^v),    t^v = teacher_v(x^v),    absent t^v = mean_w g_w(t^w)

    The teacher is a moving average of the student f, and g_v predicts the other views' codes.
    k-means clusters the joined unit(g_v(t^v)), (B, s h). Rows with one view are not trained on.
    """

    name = "divide"
    provides = ("view_embeddings", "divide.teacher", "divide.predictions")
    paired_only = True

    class Settings(DeepClustering.Settings):
        hidden: list[PositiveInt] = Field(
            [1024, 1024, 1024], min_length=1, description="The encoders' layers."
        )
        width: PositiveInt = Field(128, description="The width h of a view's code.")
        predictor: list[PositiveInt] = Field([512], description="The predictors' hidden layers.")
        dropout: float = Field(
            0.2, ge=0, lt=1, description="Dropout on each hidden layer of an encoder but the last."
        )
        decay: float = Field(0.98, ge=0, lt=1, description="The teacher's decay at each step.")
        losses: list[Spec[Loss]] = default(["divide_contrastive"], "The terms of the objective.")
        train: Training = default(
            {
                "epochs": 200,
                "batch_size": 1024,
                "lr": 2e-3,
                "lr_warm_up": 20,
                "second_momentum": 0.99,
            },
            "The optimiser and its schedule.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.student = PerView(self._encoder(features) for features in shape.views)
        self.teacher = deepcopy(self.student).requires_grad_(False)
        widths = [settings.width, *settings.predictor, settings.width]
        self.predictors = PerView(mlp(widths) for _ in shape.views)
        self.head = KMeansHead(len(shape.views) * settings.width, shape)

    def forward(self, batch: Batch) -> Outputs:
        taught = self.teacher(batch.views)
        if self.training:
            own = self.student(batch.views)
            return {
                "view_embeddings": batch.spread(own),
                "divide.teacher": batch.spread(taught),
                "divide.predictions": batch.spread(self.predictors(own)),
            }
        codes, present = batch.spread(taught), batch.present[..., None]
        guess = batch.spread(self.predictors(taught)).sum(1) / present.sum(1).clamp_min(1)
        filled = torch.where(present > 0, codes, guess[:, None])
        parts = [functional.normalize(x) for x in self.predictors(filled.unbind(1))]
        embedding = functional.normalize(torch.cat(parts, 1))
        return {"view_embeddings": codes, "embedding": embedding, "logits": self.head(embedding)}

    def after_step(self, fitting: Fitting) -> None:
        # Parameters only: the teacher keeps batch-norm averages of its own.
        for old, new in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
            old.lerp_(new, 1 - self.settings.decay)

    def _encoder(self, features: int) -> nn.Sequential:
        hidden, width = self.settings.hidden, self.settings.width
        layers = mlp([features, *hidden], norm=True, dropout=self.settings.dropout)
        layers.extend([BatchNorm(hidden[-1]), nn.ReLU(inplace=True), nn.Linear(hidden[-1], width)])
        for layer in layers:
            if isinstance(layer, nn.Linear):
                layer.register_parameter("bias", None)
        return layers.append(BatchNorm(width, affine=False))


class DecoupledContrast(QuadraticLoss):
    """DIVIDE's contrast of a student's codes with its teacher's (Lu et al., AAAI 2024):

        H(q, t) = - mean_ij T_ij log softmax_j( cos(q_i, t_j) / temperature )
        L = mean_v H(z^v, t^v) + across mean_{v != w} H(g_v(z^v), t^w)

    All are (B, s, h), and each H is on the rows that have its views. T is I at first, and then
    (I + M^steps) / 2, where M is the row softmax of -|unit(t_i) - unit(t_j)|^2 / walk_temperature.
    """

    name = "divide_contrastive"
    tasks = ("clustering",)
    needs = Divide.provides
    min_views = 2
    walking = False

    class Settings(Loss.Settings):
        temperature: PositiveFloat = Field(0.5, description="The temperature of the contrast.")
        across: float = Field(1.0, ge=0, description="The weight of the contrast across views.")
        walk_start: NonNegativeInt = Field(
            100, description="The first epoch, from 0, in which random walks give the targets."
        )
        steps: PositiveInt = Field(5, description="The length of a walk.")
        walk_temperature: PositiveFloat = Field(0.1, description="The temperature of a step.")

    def begin_epoch(self, epoch: int, fitting: Fitting) -> None:
        self.walking = epoch >= self.settings.walk_start

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        own, taught, predicted = (outputs[name].unbind(1) for name in self.needs)
        within, across = [], []
        for w, teacher in enumerate(taught):
            rows = batch.positions[w]
            if len(rows) < 2:
                continue
            whole = self.targets(teacher[rows])
            within.append(self.contrast(own[w][rows], teacher[rows], whole))
            for v in range(len(taught)):
                if v != w and len(both := batch.shared(v, w)) > 1:
                    targets = whole if len(both) == len(rows) else self.targets(teacher[both])
                    across.append(self.contrast(predicted[v][both], teacher[both], targets))
        return mean(within, batch) + self.settings.across * mean(across, batch)

    def targets(self, taught: Tensor) -> Tensor:
        identity = torch.eye(len(taught), device=taught.device)
        if not self.walking:
            return identity
        # Between unit vectors, -|a - b|^2 is 2 cos(a, b) less a constant.
        step = (2 / self.settings.walk_temperature * cosines(taught, taught)).softmax(1)
        return (identity + step.matrix_power(self.settings.steps)) / 2

    def contrast(self, queries: Tensor, taught: Tensor, targets: Tensor) -> Tensor:
        logits = cosines(queries, taught) / self.settings.temperature
        return functional.cross_entropy(logits, targets) / len(queries)
