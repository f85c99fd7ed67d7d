"""A model's transforms, fitted view by view."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mvplatform.components.base import Spec
from mvplatform.components.model import Model
from mvplatform.components.transform import Fitted
from mvplatform.data.cells import refuse_blanks, refuse_infinite
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.reuse import reused
from mvplatform.data.selection import view_numbers
from mvplatform.errors import UserError

Steps = list[list[Fitted | None]]
"""Per view and transform, what was fitted; None where the transform leaves that view alone."""


def check_transforms(model: Spec[Model], data: Dataset, cells: bool) -> None:
    """Refuse unknown views and, with `cells`, blanks or text that nothing would take."""
    specs = model.settings.transforms
    targets = [view_numbers(data, spec.settings.views) for spec in specs]
    for number, view in enumerate(data.views):
        first = next((s for s, at in zip(specs, targets, strict=True) if number in at), model)
        if cells and not first.component.accepts_blanks:
            refuse_blanks(view, data.ids, _spelt(model))


def fit_transforms(model: Spec[Model], train: Dataset) -> tuple[Steps, Dataset]:
    """The fitted steps, and the transformed training rows."""
    specs = model.settings.transforms
    targets = [view_numbers(train, spec.settings.views) for spec in specs]
    steps: Steps = []
    views = []
    for number, view in enumerate(train.views):
        if not len(view.rows):
            raise UserError(
                f"No training row has the view {view.name!r}. Leave it out with `select_views`."
            )
        active = [number in chosen for chosen in targets]
        key = ([spec.dump() for spec in specs], model.component.accepts_blanks, active, view)
        fitted, view = reused(key, partial(_fit_view, model, active, view, train.ids))
        views.append(view)
        steps.append(fitted)
    return steps, replace(train, views=tuple(views))


def _fit_view(
    model: Spec[Model], active: list[bool], view: View, ids: np.ndarray
) -> tuple[list[Fitted | None], View]:
    fitted: list[Fitted | None] = [{} if applies else None for applies in active]
    return fitted, _through(model, fitted, view, ids, fit=True)


def apply_transforms(model: Spec[Model], steps: Steps, data: Dataset) -> Dataset:
    pairs = zip(data.views, steps, strict=True)
    views = (_through(model, fitted, view, data.ids, fit=False) for view, fitted in pairs)
    return replace(data, views=tuple(views))


def _through(model: Spec[Model], fitted: list[Any], view: View, ids: np.ndarray, fit: bool) -> View:
    view = _single(view)
    refuse_infinite(view, ids)
    checked = False
    for number, spec in enumerate(model.settings.transforms):
        if fitted[number] is None:
            continue
        transform = spec.build()
        if not transform.accepts_blanks and not checked:
            refuse_blanks(view, ids, _spelt(model))
            checked = True
        if fit:
            fitted[number] = transform.fit(view)
        view = _single(transform.apply(view, fitted[number]))
    if not checked and not model.component.accepts_blanks:
        refuse_blanks(view, ids, _spelt(model))
    return view


def _spelt(model: Spec[Model]) -> list[str]:
    """Its transforms as `--set` takes them. A recipe's list replaces these, so advice has all."""
    given = (
        (s.use, s.settings.model_dump(exclude_defaults=True)) for s in model.settings.transforms
    )
    return [json.dumps({"use": use} | changed) if changed else use for use, changed in given]


def _single(view: View) -> View:
    with np.errstate(over="ignore"):
        return replace(view, values=view.values.astype(np.float32, copy=False))
