"""Dividing rows into training, validation and test rows."""

import math

import numpy as np

from mvplatform.data.dataset import Labels


def split_rows(
    labels: Labels, train: float, validation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ascending row numbers. The shares are of the labelled rows; the unlabelled ones train."""
    order = rng.permutation(np.flatnonzero(labels.labelled))
    if labels.kind == "classes":
        order = order[np.argsort(_place_in_class(labels.classes[order]), kind="stable")]
    sizes = [math.ceil(round(share * len(order), 6)) for share in (train, validation)]
    fitted, chosen_on, tested = np.split(order, np.cumsum(sizes))
    return np.union1d(fitted, np.flatnonzero(~labels.labelled)), np.sort(chosen_on), np.sort(tested)


def _place_in_class(classes: np.ndarray) -> np.ndarray:
    """From 0 to 1 within each class, so that any cut keeps the classes' proportions."""
    place = np.empty(len(classes))
    for number in np.unique(classes):
        members = np.flatnonzero(classes == number)
        place[members] = (np.arange(len(members)) + 0.5) / len(members)
    return place
