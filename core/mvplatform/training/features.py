"""A list of transforms, fitted view by view."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvplatform.components.base import Spec
from mvplatform.components.transform import Fitted, Transform
from mvplatform.data.cells import refuse_blanks, refuse_infinite
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.selection import view_numbers
from mvplatform.errors import UserError

Steps = list[list[Fitted | None]]
"""Per view and transform, what was fitted; None where the transform leaves that view alone."""


def fit_transforms(specs: Sequence[Spec[Transform]], train: Dataset) -> tuple[Steps, Dataset]:
    """The fitted steps, and the transformed training rows."""
    targets = [view_numbers(train, spec.settings.views) for spec in specs]
    steps: Steps = []
    views = []
    for number, view in enumerate(train.views):
        if not len(view.rows):
            raise UserError(
                f"No training row has the view {view.name!r}. Leave it out with `select_views`."
            )
        fitted: list[Fitted | None] = [{} if number in chosen else None for chosen in targets]
        views.append(_through(specs, fitted, view, train.ids, fit=True))
        steps.append(fitted)
    return steps, replace(train, views=tuple(views))


def apply_transforms(specs: Sequence[Spec[Transform]], steps: Steps, data: Dataset) -> Dataset:
    pairs = zip(data.views, steps, strict=True)
    views = (_through(specs, fitted, view, data.ids, fit=False) for view, fitted in pairs)
    return replace(data, views=tuple(views))


def _through(
    specs: Sequence[Spec[Transform]], fitted: list[Any], view: View, ids: np.ndarray, fit: bool
) -> View:
    view = _single(view)
    refuse_infinite(view, ids)
    checked = False
    for number, spec in enumerate(specs):
        if fitted[number] is None:
            continue
        transform = spec.build()
        if not transform.accepts_blanks and not checked:
            refuse_blanks(view, ids)
            checked = True
        if fit:
            fitted[number] = transform.fit(view)
        view = _single(transform.apply(view, fitted[number]))
    if not checked:
        refuse_blanks(view, ids)
    return view


def _single(view: View) -> View:
    with np.errstate(over="ignore"):
        return replace(view, values=view.values.astype(np.float32, copy=False))
