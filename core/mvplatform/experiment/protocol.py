"""From whole data to the rows of one seed: the split and the corruptors, or a published fold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from mvplatform.builtin.corruptors import LabelNoise, MissingLabels, MissingViews
from mvplatform.components.base import by_name
from mvplatform.components.corruptor import Corruptor
from mvplatform.data.dataset import Dataset
from mvplatform.data.folds import Fold
from mvplatform.data.selection import refuse_bare_rows
from mvplatform.data.split import split_rows
from mvplatform.data.streams import stream
from mvplatform.errors import UserError
from mvplatform.experiment.recipe import Recipe


@dataclass(frozen=True)
class Rows:
    """What one seed works on. In clustering, `train` and `test` are the same rows."""

    train: Dataset
    validation: Dataset | None
    test: Dataset
    rates: dict[str, dict[str, float]]
    """What each corruptor really did."""
    fold: Fold
    """The split, the masks and the given labels, in the data's row order."""

    @property
    def fingerprint(self) -> str:
        """Equal for two runs only if they met the same split, masks and noise."""
        return fingerprint([self.fold])


def fingerprint(folds: list[Fold]) -> str:
    digest = xxhash.xxh3_64()
    for array in (array for fold in folds for array in vars(fold).values()):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


def divide(recipe: Recipe, data: Dataset, seed: int, supervised: bool, fold: Fold | None) -> Rows:
    steps = _steps(recipe, fold, supervised)
    rates: dict[str, dict[str, float]] = {}

    def corrupted(rows: Dataset, touches: str, numbers: Any, purpose: str = "") -> Dataset:
        for name, corruptor in steps:
            if corruptor.touches == touches:
                fixed = fold and not purpose and _from_fold(corruptor, fold, rows, numbers)
                rows, report = fixed or corruptor.apply(rows, stream(seed, name + purpose))
                rates.setdefault(name, report)
        return rows

    data = corrupted(data, "views", None)
    refuse_bare_rows(data.present, "The recipe's corruptors")
    if not supervised:
        masks = Fold(data.present)
        return Rows(data.without_labels(), None, data, rates, masks)
    numbers = _split(recipe, data, seed, fold)
    train, validation, test = map(data.take, numbers)
    train = corrupted(train, "labels", numbers[0])
    if recipe.split.validation_labels == "corrupted":
        validation = corrupted(validation, "labels", numbers[1], ".validation")
    assert data.labels and train.labels and validation.labels
    known, given = data.labels.known.copy(), data.labels.values.copy()
    for labels, rows in ((train.labels, numbers[0]), (validation.labels, numbers[1])):
        known[rows], given[rows] = labels.known, labels.values
    if not validation.labels.labelled.all():
        validation = validation.take(np.flatnonzero(validation.labels.labelled))
    masks = Fold(data.present, known, numbers[0], numbers[1], numbers[2], given)
    return Rows(train, validation or None, test, rates, masks)


def _steps(recipe: Recipe, fold: Fold | None, supervised: bool) -> list[tuple[str, Any]]:
    """The corruptors by name. A recipe with none takes all that its fold file holds."""
    steps = [(name, spec.build()) for name, spec in by_name(recipe.corruptors).items()]
    if steps or not fold:
        return steps
    kinds = [kind for kind in held_by(fold) if supervised or kind is MissingViews]
    return [(kind.name, kind(None)) for kind in kinds]


def held_by(fold: Fold) -> list[type[Corruptor]]:
    """The corruptors whose masks or labels the fold holds, in the order in which they apply."""
    held = {MissingViews: fold.present, LabelNoise: fold.labels, MissingLabels: fold.known}
    return [kind for kind, mask in held.items() if mask is not None]


def _from_fold(corruptor: Any, fold: Fold, rows: Dataset, numbers: Any) -> Any:
    """The corruptor's result if the fold file fixes it, else None."""
    if isinstance(corruptor, MissingViews):
        return corruptor.masked(rows, fold.present)
    if isinstance(corruptor, MissingLabels) and fold.known is not None:
        return corruptor.masked(rows, fold.known[numbers])
    if isinstance(corruptor, LabelNoise) and fold.labels is not None:
        assert rows.labels and fold.known is not None
        given = np.where(fold.known[numbers], fold.labels[numbers], rows.labels.values)
        return corruptor.relabelled(rows, given)
    return None


def _split(recipe: Recipe, data: Dataset, seed: int, fold: Fold | None) -> list[np.ndarray]:
    assert data.labels
    labelled, shares = data.labels.labelled, recipe.split
    if fold and fold.train is not None:
        assert fold.validation is not None and fold.test is not None
        held_out = [np.sort(rows[labelled[rows]]) for rows in (fold.validation, fold.test)]
        numbers = [np.sort(fold.train), *held_out]
    else:
        numbers = [*split_rows(data.labels, shares.train, shares.validation, stream(seed, "split"))]
    if not len(numbers[2]) or not labelled[numbers[0]].any():
        raise UserError(
            f"{labelled.sum()} labelled rows are too few for a split of {shares.train:g} training "
            f"and {shares.validation:g} validation rows: no row is left to train or to test."
        )
    return numbers


def check_folds(recipe: Recipe, data: Dataset, folds: list[Fold]) -> None:
    if recipe.split.validation_labels == "corrupted" and not recipe.corruptors:
        raise UserError(
            f"{recipe.folds} corrupts training rows only, so split.validation_labels: corrupted "
            "needs corruptors in the recipe."
        )
    for seed in recipe.seeds:
        if seed >= len(folds):
            raise UserError(
                f"Seed {seed} has no fold: {recipe.folds} holds {len(folds)}, for seeds 0 to "
                f"{len(folds) - 1}."
            )
        if any(isinstance(step, MissingViews) for _, step in _steps(recipe, folds[seed], False)):
            refuse_bare_rows(data.present & folds[seed].present, f"Fold {seed} of {recipe.folds}")
