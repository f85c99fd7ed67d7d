from mvplatform import Loss


class GaussianKl(Loss):
    """The mean KL divergence of each code's Gaussian from N(0, 1)."""

    name = "gaussian_kl"
    needs = ("embedding", "variational.variance")

    def forward(self, outputs, batch):
        mean, variance = outputs["embedding"], outputs["variational.variance"]
        return (mean.square() + variance - variance.log() - 1).mean() / 2


class TeacherAgreement(Loss):
    """The mean squared difference between the scores of the network and of its teacher."""

    name = "teacher_agreement"
    needs = ("logits", "variational.teacher_logits")

    def forward(self, outputs, batch):
        link = self.shape.rules.link
        gap = link(outputs["logits"]) - link(outputs["variational.teacher_logits"])
        return gap.square().mean()
