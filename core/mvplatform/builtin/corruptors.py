"""Hiding views, hiding labels and flipping labels."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from mvplatform import Corruptor, Dataset, Labels, UserError

Corrupted = tuple[Dataset, dict[str, float]]


class MissingViews(Corruptor):
    """Hides views at random. Every sample keeps at least one.

    With the scheme `per_view`, each view loses the share `rate` of its rows, as in the multi-label
    papers. With s complete views, the rate can be at most 1 - 1/s.

    With `per_sample`, the share `rate` of the samples lose views, as in the clustering papers. Each
    loses between 1 and s - 1, and that number is drawn uniformly. Counts are rounded down.
    """

    name = "missing_views"

    class Settings(Corruptor.Settings):
        rate: float = Field(0.5, ge=0, le=1, description="The share of rows that lose views.")
        scheme: Literal["per_view", "per_sample"] = Field(
            "per_view",
            description="`per_view` hides the share `rate` of each view's rows. `per_sample` "
            "makes that share of the samples incomplete.",
        )

    def apply(self, data: Dataset, rng: np.random.Generator) -> Corrupted:
        hide = _per_view if self.settings.scheme == "per_view" else _per_sample
        return self.masked(data, hide(data.present, self.settings.rate, rng))

    @staticmethod
    def masked(data: Dataset, present: np.ndarray) -> Corrupted:
        data = data.keep_views(present)
        rates = {"incomplete_samples": ~data.present.all(1), "missing_cells": ~data.present}
        return data, {name: float(missing.mean()) for name, missing in rates.items()}


def _per_view(present: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    (samples, views), observed = present.shape, present.sum(0)
    stay = observed - _share(rate, observed)
    # Give each sample one view that it is sure to keep, then fill each view's other places.
    anchors = _anchors(present, stay, rng) if stay.sum() >= samples else None
    if anchors is None:
        highest = math.floor(1000 * (1 - samples / observed.sum()) + 1e-9) / 1000
        raise UserError(
            f"missing_views cannot remove {rate:g} of each of {views} views and leave every sample "
            f"a view: the highest possible rate is {highest:g}"
            f"{'' if present.all() else ', or less where views are already missing'}."
        )
    return anchors | _choose(present & ~anchors, stay - anchors.sum(0), rng)


def _anchors(present: np.ndarray, room: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """One observed view for each sample, with at most `room` samples in each view."""
    samples, views = present.shape
    anchors = np.zeros_like(present)
    if present.all():
        anchors[
            np.arange(samples), rng.permutation(np.repeat(np.arange(views), room))[:samples]
        ] = 1
        return anchors
    from scipy import sparse
    from scipy.sparse.csgraph import maximum_flow

    order = rng.permutation(samples)
    start, end = sparse.csr_array(np.ones((1, samples))), sparse.csr_array(room[:, None])
    steps = sparse.block_diag([start, sparse.csr_array(present[order]), end], format="coo")
    size = samples + views + 2
    capacity = sparse.csr_array((steps.data, (steps.row, steps.col + 1)), (size, size), np.int32)
    found = maximum_flow(capacity, 0, size - 1)
    anchors[order] = found.flow[1 : samples + 1, samples + 1 : -1].toarray() > 0
    return anchors if found.flow_value == samples else None


def _per_sample(present: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    held = present.sum(1)
    able, count = np.flatnonzero(held > 1), int(_share(rate, np.array(len(present))))
    if count > len(able):
        raise UserError(
            f"missing_views cannot take views from {rate:g} of the samples: only {len(able)} of "
            f"{len(present)} have two or more, so the highest possible rate is "
            f"{math.floor(1000 * len(able) / len(present)) / 1000:g}."
        )
    lost = np.zeros(len(present), dtype=int)
    chosen = rng.choice(able, count, replace=False)
    lost[chosen] = rng.integers(1, held[chosen])
    return present & ~_choose(present.T, lost, rng).T


class MissingLabels(Corruptor):
    """Makes training labels unknown, which is not the same as negative.

    Each label loses the share `rate` of its positives and, separately, of its negatives, as in
    NAIM3L (Li and Chen 2021). With classes, that share of each class's rows becomes unlabelled.
    With numbers, each target loses that share of its known values. Counts are rounded down.
    """

    name = "missing_labels"
    touches = "labels"
    target_kinds = ("multilabel", "classes", "numbers")

    class Settings(Corruptor.Settings):
        rate: float = Field(0.5, ge=0, lt=1, description="The share of known labels to hide.")

    def apply(self, data: Dataset, rng: np.random.Generator) -> Corrupted:
        assert data.labels
        positives, negatives = _sides(data.labels)
        hidden = _choose(positives, _share(self.settings.rate, positives.sum(0)), rng)
        if data.labels.kind == "classes":
            return self.masked(data, (hidden.sum(1) == 0)[:, None])
        hidden |= _choose(negatives, _share(self.settings.rate, negatives.sum(0)), rng)
        return self.masked(data, ~hidden)

    @staticmethod
    def masked(data: Dataset, known: np.ndarray) -> Corrupted:
        assert data.labels
        positives, negatives = _sides(data.labels)
        labels = replace(data.labels, known=data.labels.known & known)
        if labels.kind == "numbers":
            return replace(data, labels=labels), {"hidden": _ratio(positives & ~known, positives)}
        return replace(data, labels=labels), {
            "hidden_positives": _ratio(positives & ~known, positives),
            "hidden_negatives": _ratio(negatives & ~known, negatives),
        }


class LabelNoise(Corruptor):
    """Flips known training labels at random.

    The share `false_negatives` of all positive entries becomes negative. With the scheme
    `count_matched`, the number of negatives that become positive is `false_positives` times the
    number of positives. With `per_entry`, it is that share of all negatives, so with many rare
    labels the false labels far outnumber the true ones.

    With classes, the share `false_negatives` of the rows moves to another class, drawn uniformly.
    """

    name = "label_noise"
    touches = "labels"
    target_kinds = ("multilabel", "classes")

    class Settings(Corruptor.Settings):
        rate: float = Field(
            0.2, ge=0, le=1, description="The rate of both false negatives and false positives."
        )
        false_negatives: float | None = Field(
            None,
            ge=0,
            le=1,
            description="The share of positive labels to remove. By default it is `rate`.",
        )
        false_positives: float | None = Field(
            None,
            ge=0,
            le=1,
            description="The rate at which false labels are added. By default it is `rate`.",
        )
        scheme: Literal["count_matched", "per_entry"] = Field(
            "count_matched",
            description="`count_matched` takes the rate of false positives as a share of the "
            "positive entries, and `per_entry` as a share of the negative ones.",
        )

    def apply(self, data: Dataset, rng: np.random.Generator) -> Corrupted:
        assert data.labels
        settings, (positives, negatives) = self.settings, _sides(data.labels)
        removed, added = (
            settings.rate if rate is None else rate
            for rate in (settings.false_negatives, settings.false_positives)
        )
        lost = _anywhere(positives, round(removed * positives.sum()), rng)
        if data.labels.kind == "classes":
            false = _choose(negatives.T, lost.sum(1), rng).T
            lost &= false.any(1, keepdims=True)
        else:
            count = round(
                added * (negatives if settings.scheme == "per_entry" else positives).sum()
            )
            if count > negatives.sum():
                raise UserError(
                    f"label_noise cannot add {count} false positives at rate {added:g}: there are "
                    f"only {negatives.sum()} known negatives."
                )
            false = _anywhere(negatives, count, rng)
        return self.relabelled(data, positives & ~lost | false)

    @staticmethod
    def relabelled(data: Dataset, values: np.ndarray) -> Corrupted:
        assert data.labels
        positives, negatives = _sides(data.labels)
        return replace(data, labels=replace(data.labels, values=values)), {
            "removed_positives": _ratio(positives & ~values, positives),
            "flipped_negatives": _ratio(negatives & values, negatives),
            "false_labels_per_true": _ratio(negatives & values, positives),
        }


def _sides(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    positives = labels.known if labels.kind == "numbers" else labels.values
    return positives, labels.known & ~positives


def _share(rate: float, counts: np.ndarray) -> np.ndarray:
    return np.floor(rate * counts + 1e-9).astype(int)


def _ratio(part: np.ndarray, whole: np.ndarray) -> float:
    return float(part.sum() / max(1, whole.sum()))


def _choose(allowed: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In each column, that many of its allowed cells at random."""
    order = rng.permuted(np.broadcast_to(np.arange(len(allowed))[:, None], allowed.shape), axis=0)
    shuffled = np.take_along_axis(allowed, order, 0)
    chosen = np.zeros(allowed.shape, dtype=bool)
    np.put_along_axis(chosen, order, shuffled & (shuffled.cumsum(0) <= counts), 0)
    return chosen


def _anywhere(allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return _choose(allowed.reshape(-1, 1), np.array([count]), rng).reshape(allowed.shape)
