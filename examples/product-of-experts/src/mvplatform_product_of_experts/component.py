import torch
from torch import nn

from mvplatform import Fuser


class ProductOfExperts(Fuser):
    """Each view gives a Gaussian, and the present ones combine by precision, as in SIP.

        precision = 1 + sum_v w_v / var_v,      mean = sum_v (w_v / var_v) e_v / precision

    The 1 is a standard normal prior. (B, s, h) -> (B, h): a draw in training, else the mean.
    """

    name = "product_of_experts"

    def __init__(self, settings, shape):
        super().__init__(settings, shape)
        self.log_variance = nn.Linear(shape.width, shape.width)

    def forward(self, embeddings, weights):
        precisions = weights[..., None] * (-self.log_variance(embeddings)).clamp(-8, 8).exp()
        precision = 1 + precisions.sum(1)
        mean = (precisions * embeddings).sum(1) / precision
        return mean + torch.randn_like(mean) / precision.sqrt() if self.training else mean
