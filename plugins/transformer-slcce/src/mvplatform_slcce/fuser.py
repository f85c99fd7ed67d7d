"""Fusion with a learned weight for each view."""

import torch
from pydantic import Field
from torch import Tensor, nn

from mvplatform import Fuser, Shape


class Adaptive(Fuser):
    """Averages the views' embeddings with learned weights (Zhang and Tang 2025, Eq. 3).

        f = sum_v w_v exp(|a_v|^gamma) z_v / sum_v w_v exp(|a_v|^gamma)

    z is (B, s, h), the presence weights w are (B, s), and f is (B, h).
    """

    name = "adaptive"

    class Settings(Fuser.Settings):
        gamma: float = Field(
            2.0,
            ge=1,
            le=8,
            description="The exponent of the learned view weights. A higher value lets them move "
            "apart faster.",
        )

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        views = len(shape.views)
        # At 0 the gradient would vanish.
        self.importance = nn.Parameter(torch.full((views,), 1 / views))

    def view_weights(self) -> Tensor:
        return self.importance.abs().pow(self.settings.gamma).softmax(0)

    def forward(self, embeddings: Tensor, weights: Tensor) -> Tensor:
        shares = nn.functional.normalize(weights * self.view_weights(), p=1)
        return (shares[..., None] * embeddings).sum(1)

    def diagnostics(self) -> dict[str, Tensor]:
        return {"view_weights": self.view_weights().detach()}
