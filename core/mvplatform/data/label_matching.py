"""The labels of new rows, matched by name to those that a model predicts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvplatform.data.dataset import Labels
from mvplatform.data.messages import log, some
from mvplatform.data.schema import text_positions
from mvplatform.errors import UserError


def match_labels(labels: Labels, names: Sequence[str]) -> Labels:
    """Rearrange labels to have a column for each of a model's names, in the model's order.

    A class that the model never saw gets a further column, so that its rows count as errors.
    """
    places = _places(labels, names)
    others = [at for at, place in enumerate(places) if place is None]
    unseen = some(labels.names[at] for at in others)
    if labels.kind == "classes":
        for number, at in enumerate(others):
            places[at] = len(names) + number
        if count := labels.values[:, others].sum():
            log.warning(
                f"The model never saw the classes {unseen}. Their {count:,} rows count as errors."
            )
        classes = np.array([*places, -1])[labels.classes]
        return Labels.from_classes(classes, [*names, *(labels.names[at] for at in others)])
    if others:
        log.warning(f"The model does not predict {unseen}, so these are not scored.")
    shape = (len(labels.values), len(names))
    values, known = np.zeros(shape, labels.values.dtype), np.zeros(shape, bool)
    if labels.listed:
        known[labels.labelled] = True
    elif absent := [name for place, name in enumerate(names) if place not in places]:
        log.warning(f"The data has no column for {some(absent)}, so these are not scored.")
    for at, place in enumerate(places):
        if place is not None:
            values[:, place] += labels.values[:, at]
            known[:, place] |= labels.known[:, at]
    return replace(labels, names=tuple(names), values=values, known=known)


def _places(labels: Labels, names: Sequence[str]) -> list[int | None]:
    """For each of the data's labels, its position among the model's."""
    has_columns = labels.kind != "classes" and not labels.listed
    if has_columns and (_are_counted(labels.names) or _are_counted(names)):
        if len(labels.names) != len(names):
            raise UserError(
                f"The data has {len(labels.names)} columns of labels and the model {len(names)}, "
                "and there are no names to match them by."
            )
        if set(labels.names) != set(names):
            return list(range(len(names)))
    places = text_positions(labels.names, names)
    if all(place is None for place in places):
        raise UserError(
            f"None of the data's labels, {some(labels.names)}, is among the model's: {some(names)}."
        )
    return places


def _are_counted(names: Sequence[str]) -> bool:
    return list(names) == list(map(str, range(len(names))))
