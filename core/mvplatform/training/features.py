"""A list of transforms, fitted view by view."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mvplatform.components.base import Spec
from mvplatform.components.transform import Fitted, Transform
from mvplatform.data.cells import refuse_blanks, refuse_infinite
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.reuse import reused
from mvplatform.data.selection import view_numbers
from mvplatform.errors import UserError

Steps = list[list[Fitted | None]]
"""Per view and transform, what was fitted; None where the transform leaves that view alone."""


def check_transforms(specs: Sequence[Spec[Transform]], data: Dataset, cells: bool) -> None:
    """Refuse unknown views and, with `cells`, blanks or text that no transform would take."""
    targets = [view_numbers(data, spec.settings.views) for spec in specs]
    for number, view in enumerate(data.views):
        first = next((s for s, at in zip(specs, targets, strict=True) if number in at), None)
        if cells and first and not first.component.accepts_blanks:
            refuse_blanks(view, data.ids)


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
        active = [number in chosen for chosen in targets]
        key = ([spec.dump() for spec in specs], active, view)
        fitted, view = reused(key, partial(_fit_view, specs, active, view, train.ids))
        views.append(view)
        steps.append(fitted)
    return steps, replace(train, views=tuple(views))


def _fit_view(
    specs: Sequence[Spec[Transform]], active: list[bool], view: View, ids: np.ndarray
) -> tuple[list[Fitted | None], View]:
    fitted: list[Fitted | None] = [{} if applies else None for applies in active]
    return fitted, _through(specs, fitted, view, ids, fit=True)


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
