import torch
from pydantic import Field

from mvplatform import GradientModel, Loss, Spec, Training, default
from mvplatform.nn import LabelHead, PerView, mlp


class ProductOfExperts(GradientModel):
    """Encodes each view as a Gaussian, and classifies the product of those that a row has."""

    name = "product_of_experts"
    tasks = ("multilabel", "classification")
    provides = ("embedding", "logits", "experts.variance")

    class Settings(GradientModel.Settings):
        hidden: int = Field(256, ge=1, description="The width of each encoder's hidden layer.")
        width: int = Field(32, ge=1, description="The number of dimensions of the embedding.")
        dropout: float = Field(0.4, ge=0, lt=1, description="The dropout rate in the encoders.")
        losses: list[Spec[Loss]] = default(
            ["cross_entropy", {"use": "bottleneck", "weight": 0.03}], "The terms of the objective."
        )
        train: Training = default({"lr": 5e-3}, "The optimiser and its schedule.")

    def __init__(self, settings, shape):
        super().__init__(settings, shape)
        self.encoders = PerView(
            mlp([features, settings.hidden, 2 * settings.width], dropout=settings.dropout)
            for features in shape.views
        )
        self.head = LabelHead(settings.width, shape)

    def forward(self, batch):
        means, log_precisions = self.encoders.encode(batch).chunk(2, dim=2)
        precisions = log_precisions.clamp(-8, 8).exp() * batch.present[..., None]
        variance = 1 / (1 + precisions.sum(1))
        mean = variance * (precisions * means).sum(1)
        z = mean + variance.sqrt() * torch.randn_like(mean) if self.training else mean
        return {"embedding": mean, "experts.variance": variance, "logits": self.head(z)}
