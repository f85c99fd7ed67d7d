"""A recipe's splits, masks and noisy labels as a fold file, for programs outside the platform."""

from pathlib import Path

import numpy as np

from mvplatform.errors import UserError
from mvplatform.evaluation.plan import Plan
from mvplatform.recipe.document import Document
from mvplatform.recipe.recipe import FOLD_SPLITTER, Recipe
from mvplatform.registry import installed


def export(document: Document, path: Path) -> int:
    """Write the folds of each seed from 0 to the recipe's highest, and return their number."""
    if document.values.get("grid"):
        raise UserError("A fold file holds one protocol. Export the recipe.yaml of one cell.")
    if path.exists():
        raise UserError(f"{path} exists already. Remove it, or give another name.")
    plan, folds = Plan(Recipe.of(document.without("grid"))), []
    for seed in range(max(plan.recipe.seeds) + 1):
        for rows in plan.protocol(seed):
            # The file describes the data as it was read, with the views that were not selected.
            present = np.ones((len(plan.data), len(plan.inputs.schema.views)), bool)
            present[:, plan.inputs.selected] = rows.fold.present
            folds.append(rows.fold._replace(present=present))
    installed().find("splitters", FOLD_SPLITTER).write(path, folds, plan.data.labels)
    return len(folds)
