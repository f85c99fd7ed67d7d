"""From whole data to the rows of one seed: the splitter and the corruptors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xxhash

from mvplatform.components.corruptor import Corruptor
from mvplatform.components.splitter import Division, Splitter
from mvplatform.data.dataset import Dataset
from mvplatform.data.selection import refuse_bare_rows
from mvplatform.data.streams import stream
from mvplatform.errors import UserError


class Fold(NamedTuple):
    """A division with its masks, in the data's row order. Without labels it has only `present`."""

    present: np.ndarray
    """(samples, views) bool."""
    known: np.ndarray | None = None
    """(samples, labels) bool: the labels that were left known."""
    train: np.ndarray | None = None
    validation: np.ndarray | None = None
    test: np.ndarray | None = None
    labels: np.ndarray | None = None
    """(samples, labels): the labels after any noise."""


def fingerprint(folds: Iterable[Fold]) -> str:
    """Equal for two runs only if they met the same split, masks and noise."""
    digest = xxhash.xxh3_64()
    for array in (array for fold in folds for array in fold):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Rows:
    """What one fit works on. In a task with no labels, `train` and `test` are the same rows."""

    train: Dataset
    validation: Dataset | None
    test: Dataset
    rates: dict[str, dict[str, float]]
    """What each corruptor really did."""
    fold: Fold

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.fold])


class Protocol:
    """The divisions of one seed, with its views and labels hidden."""

    def __init__(
        self,
        data: Dataset,
        splitter: Splitter,
        listed: dict[str, Corruptor],
        seed: int,
        supervised: bool,
    ) -> None:
        self.seed, self.splitter, self.rates = seed, splitter, dict[str, dict[str, float]]()
        self.corruptors = splitter.corruptors(listed, seed)
        self._whole = data
        divisions = splitter.divide(data, seed, stream(seed, "split")) if supervised else ()
        self.divisions = [Division(*map(_row_numbers, division)) for division in divisions]
        if supervised:
            _check(self.divisions, data, splitter)

    def __iter__(self) -> Iterator[Rows]:
        # The masked copy is made anew for each division, so that it is freed before the fit.
        yield from (self._rows(self._masked(), division) for division in self.divisions)
        if not self.divisions:
            data = self._masked()
            yield Rows(data.without_labels(), None, data, self.rates, Fold(data.present))

    def all_rows(self) -> Dataset:
        """Every row as a training row."""
        return self._corrupted(self._masked(), "labels")

    def _masked(self) -> Dataset:
        data = self._corrupted(self._whole, "views")
        refuse_bare_rows(data.present, "The recipe's corruptors")
        return data

    def _rows(self, data: Dataset, division: Division) -> Rows:
        train, validation, test = map(data.take, division)
        train = self._corrupted(train, "labels")
        if self.splitter.settings.validation_labels == "corrupted":
            validation = self._corrupted(validation, "labels", ".validation")
        assert data.labels and train.labels and validation.labels
        known, given = data.labels.known.copy(), data.labels.values.copy()
        for labels, rows in zip((train.labels, validation.labels), division, strict=False):
            known[rows], given[rows] = labels.known, labels.values
        if not validation.labels.labelled.all():
            validation = validation.take(np.flatnonzero(validation.labels.labelled))
        fold = Fold(data.present, known, *division, given)
        return Rows(train, validation or None, test, self.rates, fold)

    def _corrupted(self, rows: Dataset, touches: str, purpose: str = "") -> Dataset:
        for name, corruptor in self.corruptors.items():
            if corruptor.touches == touches:
                spoilt, report = corruptor.apply(rows, stream(self.seed, name + purpose))
                rows = (
                    spoilt if spoilt.groups is rows.groups else replace(spoilt, groups=rows.groups)
                )
                self.rates.setdefault(name, report)
        return rows


def _row_numbers(rows: Any) -> np.ndarray:
    """A splitter may also give a list, which may be empty, or a mask."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False)


def _check(divisions: list[Division], data: Dataset, splitter: Splitter) -> None:
    assert data.labels
    labelled, name = data.labels.labelled, splitter.name
    if not divisions or not all(len(x.test) and labelled[x.train].any() for x in divisions):
        groups = "" if data.groups is None else f" in {len(np.unique(data.groups))} groups"
        raise UserError(
            f"{labelled.sum()} labelled rows{groups} are too few for the split {name!r}: no row is "
            "left to train or to test."
        )
    for parts in (*divisions, [division.test for division in divisions]):
        if np.bincount(np.concatenate(parts)).max() > 1:
            raise UserError(f"The split {name!r} tests a row twice, or tests one that it fits.")
    # Masks that a splitter brings are a published protocol, which is followed as it is.
    if data.groups is None or splitter.fingerprint:
        return
    for division in divisions:
        sides = np.concatenate([np.unique(data.groups[rows]) for rows in division])
        if divided := (np.unique(sides, return_counts=True)[1] > 1).sum():
            raise UserError(
                f"The split {name!r} divides {divided:,} groups of rows, such as a subject's rows "
                "or copies of one row. It must keep rows with the same `data.groups` together."
            )
