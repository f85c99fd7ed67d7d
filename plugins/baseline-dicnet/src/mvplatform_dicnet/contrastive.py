"""DICNet's instance-level contrast between views."""

from itertools import combinations

from pydantic import Field
from torch import Tensor

from mvplatform import Batch, Loss, Outputs
from mvplatform.nn import info_nce


class ViewContrastive(Loss):
    """Draws a sample's views together, and pushes different samples apart.

    For each pair of views, pool the 2N embeddings of the N rows that have both, and let u+ be the
    other view of u's row:

        l = mean over u of -log( exp(cos(u, u+) / t) / (1 + sum_{w != u} exp(cos(u, w) / t)) )

    The loss is the sum of l over the pairs of views; a pair that shares no row adds 0. Above
    1,024 shared rows, the negatives come from equal groups of at most that many.

    Reads `view_embeddings` (B, s, h). Source: Liu et al., DICNet, AAAI 2023. The 1 is that of
    the authors' code, which sets a vector's logit with itself to 0.
    """

    name = "view_contrastive"
    needs = ("view_embeddings",)

    class Settings(Loss.Settings):
        weight: float = Field(
            0.01,
            ge=0,
            description="The weight of this loss in the objective. Near 1, it overwhelms a label "
            "loss in the same model.",
        )
        temperature: float = Field(
            0.5,
            gt=0,
            description="The temperature of the contrast. A lower value stresses the most similar "
            "other samples.",
        )

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        views = outputs["view_embeddings"].unbind(1)
        total = views[0].new_zeros(())
        for pair in combinations(range(len(views)), 2):
            first, second = (views[view].index_select(0, batch.shared(*pair)) for view in pair)
            total = total + info_nce(first, second, self.settings.temperature, own=0.0)
        return total
