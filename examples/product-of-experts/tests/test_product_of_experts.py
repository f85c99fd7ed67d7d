from pathlib import Path

import mvplatform
import mvplatform_product_of_experts
from mvplatform.testing import contract
from mvplatform_product_of_experts.component import ProductOfExperts

test_contract = contract(ProductOfExperts)


def test_the_recipe_beats_the_baseline():
    result = mvplatform.run(
        Path(__file__).parents[1] / "recipe.yaml", plugins=[mvplatform_product_of_experts]
    )
    metric = next(iter(result.metrics))
    assert result.record.metrics[metric].mean > result.record.prior[metric].mean
