"""A recipe's splits, masks and noisy labels as a fold file, for programs outside the platform."""

import tempfile
from pathlib import Path

import numpy as np

from mvplatform.errors import UserError
from mvplatform.evaluation.plan import Plan
from mvplatform.recipe.document import Document
from mvplatform.recipe.recipe import FOLD_SPLITTER, Recipe
from mvplatform.records.folder import recipe_inputs
from mvplatform.records.identity import files_named
from mvplatform.records.outputs import Writer
from mvplatform.registry import installed


def export(document: Document, path: Path, force: bool = False) -> int:
    """Write the folds of each seed from 0 to the recipe's highest, and return their number."""
    if document.values.get("grid"):
        raise UserError("A fold file holds one protocol. Export the recipe.yaml of one cell.")
    # A fold file is no view, so it may lie in a data folder, beside the files that are read.
    named = (file for x in recipe_inputs(document, document.values) for file in files_named(str(x)))
    writer = Writer("run --export-folds", list(named), force)
    writer.check(path)
    plan, folds = Plan(Recipe.of(document.without("grid"))), []
    for seed in range(max(plan.recipe.seeds) + 1):
        for rows in plan.protocol(seed):
            # The file describes the data as it was read, with the views that were not selected.
            present = np.ones((len(plan.data), len(plan.inputs.schema.views)), bool)
            present[:, plan.inputs.selected] = rows.fold.present
            folds.append(rows.fold._replace(present=present))
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        installed().find("splitters", FOLD_SPLITTER).write(draft, folds, plan.data.labels)
        writer.write(path, draft.read_bytes())
    return len(folds)
