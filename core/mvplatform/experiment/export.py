"""A recipe's splits, masks and noisy labels as a fold file, for programs outside the platform."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mvplatform.data.folds import write_folds
from mvplatform.errors import UserError
from mvplatform.experiment.document import Document
from mvplatform.experiment.plan import Plan
from mvplatform.experiment.recipe import Recipe


def export(document: Document, path: Path) -> int:
    """Write fold k for each seed k up to the recipe's highest, and return their number."""
    if "grid" in document.values:
        raise UserError("A fold file holds one protocol. Export the recipe.yaml of one cell.")
    if path.exists():
        raise UserError(f"{path} exists already. Remove it, or give another name.")
    plan = Plan(Recipe.of(document))
    folds = [plan.rows(seed).fold for seed in range(max(plan.recipe.seeds) + 1)]
    clean = plan.data.labels
    if clean and not any(
        fold.labels is not None and ((fold.labels != clean.values) & fold.known).any()
        for fold in folds
    ):
        folds = [replace(fold, labels=None) for fold in folds]
    # The file describes the data as it was read, with the views that were not selected.
    present = np.ones((len(folds), len(plan.data), len(plan.inputs.schema.views)), bool)
    present[..., plan.inputs.selected] = [fold.present for fold in folds]
    write_folds(path, [replace(f, present=mask) for f, mask in zip(folds, present, strict=True)])
    return len(folds)
