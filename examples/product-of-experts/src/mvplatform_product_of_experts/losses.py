from torch.distributions import Normal, kl_divergence

from mvplatform import Loss


class Bottleneck(Loss):
    """The mean KL divergence of the fused Gaussian from the standard normal prior."""

    name = "bottleneck"
    needs = ("embedding", "experts.variance")

    def forward(self, outputs, batch):
        deviation = outputs["experts.variance"].sqrt()
        fused = Normal(outputs["embedding"], deviation, validate_args=False)
        return kl_divergence(fused, Normal(0.0, 1.0)).mean()
