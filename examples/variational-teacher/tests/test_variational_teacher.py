from pathlib import Path

import mvplatform
import mvplatform_variational_teacher
from mvplatform.testing import contract
from mvplatform_variational_teacher.model import VariationalTeacher

test_contract = contract(VariationalTeacher)


def test_the_recipe_beats_the_baseline():
    recipe = Path(__file__).parents[1] / "recipe.yaml"
    record = mvplatform.run(recipe, plugins=[mvplatform_variational_teacher]).record
    assert record.metrics["ap"].mean > record.prior["ap"].mean
