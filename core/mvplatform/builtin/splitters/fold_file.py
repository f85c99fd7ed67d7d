"""The splits and masks that papers publish, so that methods meet the same gaps."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform import Corruptor, Dataset, Division, Labels, Schema, Source, UserError
from mvplatform.builtin.corruptors import Corrupted, LabelNoise, MissingLabels, MissingViews
from mvplatform.builtin.splitters.fold_format import read_folds, write_folds
from mvplatform.builtin.splitters.random import Holdout
from mvplatform.evaluation import Fold, fingerprint

_MASKS = {MissingViews: "present", LabelNoise: "labels", MissingLabels: "known"}
"""The field of a fold that stands in for each corruptor, in the order in which they apply."""


class FoldFile(Holdout):
    """Takes fixed splits and masks from a .mat file, whose fold k is used for seed k.

    A recipe's `folds: FILE` is short for this splitter.

    The file's masks stand in for the recipe's `missing_views`, `missing_labels` and `label_noise`,
    and a recipe with no corruptors takes all that it holds. If it has no split, `train` and
    `validation` give one.
    """

    name = "fold_file"

    class Settings(Holdout.Settings):
        path: str = Field(description="The .mat file that holds the folds.")

    def prepare(self, data: Dataset, schema: Schema, source: Source) -> None:
        self.data, names = data, [view.name for view in schema.views]
        shape = (len(data), len(names), len(schema.label_names))
        selected = [names.index(view.name) for view in data.views]
        folds = read_folds(source.locate(self.settings.path), *shape)
        self.folds = [fold._replace(present=fold.present[:, selected]) for fold in folds]
        self._fingerprint = fingerprint(self.folds)

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    def divide(self, data: Dataset, seed: int, rng: np.random.Generator) -> list[Division]:
        fold = self.folds[seed]
        if fold.train is None or fold.validation is None or fold.test is None:
            return super().divide(data, seed, rng)
        assert data.labels
        held_out = (np.sort(x[data.labels.labelled[x]]) for x in (fold.validation, fold.test))
        return [Division(np.sort(fold.train), *held_out)]

    def corruptors(self, listed: dict[str, Corruptor], seed: int) -> dict[str, Corruptor]:
        path, count = self.settings.path, len(self.folds)
        if seed >= count:
            raise UserError(
                f"Seed {seed} has no fold: {path} holds {count}, for seeds 0 to {count - 1}."
            )
        if self.settings.validation_labels == "corrupted" and not listed:
            raise UserError(
                f"{path} corrupts training rows only, so split.validation_labels: corrupted needs "
                "corruptors in the recipe."
            )
        held, fold = tuple(self._held()), self.folds[seed]
        listed = listed or {kind.name: kind(None) for kind in held}
        hides_views = any(isinstance(x, MissingViews) for x in listed.values())
        if hides_views and (bare := (~(self.data.present & fold.present).any(1)).sum()):
            raise UserError(
                f"Fold {seed} of {path} would leave {bare} of {len(self.data)} rows with "
                "no selected view."
            )
        return {
            k: _Replay(x, fold, self.data) if isinstance(x, held) else x for k, x in listed.items()
        }

    def fixed_keys(self) -> Iterable[str]:
        return ["split.train", "split.validation", *(f"corruptors.{x.name}" for x in self._held())]

    def _held(self) -> list[Any]:
        return [kind for kind, mask in _MASKS.items() if getattr(self.folds[0], mask) is not None]

    @staticmethod
    def write(path: Path, folds: Sequence[Fold], clean: Labels | None) -> None:
        """For `--export-folds`. The labels are written only where noise has changed some."""
        given: Any = (fold for fold in folds if fold.labels is not None)
        noisy = clean and any(((fold.labels != clean.values) & fold.known).any() for fold in given)
        write_folds(path, folds if noisy else [fold._replace(labels=None) for fold in folds])


class _Replay(Corruptor):
    """A fold's mask in place of a corruptor's random one."""

    def __init__(self, corruptor: Any, fold: Fold, whole: Dataset) -> None:
        vars(self).update(touches=corruptor.touches)
        self.corruptor, self.fold, self.whole = corruptor, fold, whole

    def apply(self, data: Dataset, rng: np.random.Generator) -> Corrupted:
        corruptor, fold = self.corruptor, self.fold
        if isinstance(corruptor, MissingViews):
            return corruptor.masked(data, fold.present)
        assert data.labels and fold.known is not None
        rows = self.whole.positions(data.ids)
        if fold.validation is not None and np.isin(rows, fold.validation).all():
            return corruptor.apply(data, rng)  # The file's masks are for the training rows.
        if isinstance(corruptor, MissingLabels):
            return corruptor.masked(data, fold.known[rows])
        assert fold.labels is not None
        return corruptor.relabelled(
            data, np.where(fold.known[rows], fold.labels[rows], data.labels.values)
        )
