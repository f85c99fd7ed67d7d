import torch
from pydantic import Field
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from mvplatform import GradientModel, Loss, Spec, Training, default
from mvplatform.nn import PerView, mlp


class Student(nn.Module):
    """Each view gives a Gaussian. Their product with N(0, I) is the posterior of the code."""

    def __init__(self, shape, hidden, width):
        super().__init__()
        self.encoders = PerView(mlp([features, hidden, 2 * width]) for features in shape.views)
        self.head = nn.Linear(width, shape.outputs)

    def forward(self, batch):
        means, log_precisions = self.encoders.encode(batch).chunk(2, dim=2)
        precisions = log_precisions.clamp(-8, 8).exp() * batch.present[..., None]
        variance = 1 / (1 + precisions.sum(1))
        mean = (means * precisions).sum(1) * variance
        code = mean + variance.sqrt() * torch.randn_like(mean) if self.training else mean
        return mean, variance, code, self.head(code)


class VariationalTeacher(GradientModel):
    """A multi-view variational autoencoder, fine-tuned against a moving average of itself."""

    name = "variational_teacher"
    target_kinds = ("multilabel", "classes")
    provides = (
        *("embedding", "logits", "reconstructions"),
        *("variational.variance", "variational.teacher_logits"),
    )

    class Settings(GradientModel.Settings):
        hidden: int = Field(128, ge=1, description="The width inside an encoder or decoder.")
        width: int = Field(32, ge=1, description="The width of the code.")
        decay: float = Field(0.95, gt=0, lt=1, description="The teacher's decay at each step.")
        losses: list[Spec[Loss]] = default(
            [
                {"use": "reconstruction"},
                {"use": "gaussian_kl", "weight": 0.1, "ramp_up": 5},
                {"use": "cross_entropy"},
                {"use": "teacher_agreement", "ramp_up": 10},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {
                "batch_size": 64,
                "clip": 5.0,
                "stages": [
                    {
                        "name": "pretrain",
                        "epochs": 10,
                        "lr": 3e-3,
                        "losses": ["reconstruction", "gaussian_kl"],
                    },
                    {
                        "name": "teach",
                        "epochs": 30,
                        "optimizer": "sgd",
                        "lr": 0.03,
                        "parameters": ["student"],
                        "losses": ["cross_entropy", "gaussian_kl", "teacher_agreement"],
                    },
                ],
            },
            "The two stages.",
        )

    def __init__(self, settings, shape):
        super().__init__(settings, shape)
        self.student = Student(shape, settings.hidden, settings.width)
        self.decoders = PerView(mlp([settings.width, settings.hidden, x]) for x in shape.views)
        average = get_ema_multi_avg_fn(settings.decay)
        self.teacher = AveragedModel(self.student, multi_avg_fn=average).requires_grad_(False)
        self.teaching = False

    def forward(self, batch):
        mean, variance, code, logits = self.student(batch)
        outputs = {"embedding": mean, "variational.variance": variance, "logits": logits}
        if self.training and self.teaching:
            outputs["variational.teacher_logits"] = self.teacher.eval()(batch)[-1]
        elif self.training:
            outputs["reconstructions"] = self.decoders([code[rows] for rows in batch.positions])
        return outputs

    def rate_factors(self):
        return {"student.head": 3.0}

    def begin_stage(self, stage, fitting):
        self.teaching = "teacher_agreement" in stage.losses
        self.teacher.module.load_state_dict(self.student.state_dict())

    def after_step(self, fitting):
        if self.teaching:
            self.teacher.update_parameters(self.student)
