from pathlib import Path

import mvplatform
import mvplatform_product_of_experts
from mvplatform.testing import contract
from mvplatform_product_of_experts.component import ProductOfExperts

test_contract = contract(ProductOfExperts)


def test_the_recipe_beats_label_frequencies():
    result = mvplatform.run(
        Path(__file__).parents[1] / "recipe.yaml", plugins=[mvplatform_product_of_experts]
    )
    assert result.metrics["ap"]["mean"] > result.summary["prior"]["ap"]["mean"]
