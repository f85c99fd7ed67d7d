"""A model's transforms, fitted view by view."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from mvplatform.components.base import Spec
from mvplatform.components.model import Model
from mvplatform.data.cache import cached
from mvplatform.data.cells import naming_rows, refuse_blanks, refuse_infinite, refuse_raw
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.schema import recode, texts_in, warn_of_unseen
from mvplatform.data.selection import view_numbers
from mvplatform.errors import UserError

State = dict[str, Any]
"""Of one view. `steps` holds what each transform learned, or None where it passed the view by.
`offsets` is subtracted before the cast to float32. `texts` holds the training texts of the text
columns, by the position of each transform, or of the model, that knows them only by number, and
`columns` their names. Where a transform divided the view, `parts` holds the state of each piece."""


class Features:
    """Takes raw views to the views that a model gets."""

    def __init__(
        self, model: Spec[Model], device: torch.device, states: list[State] | None = None
    ) -> None:
        self.model, self.states = model, states or []
        self.transforms = [spec.build() for spec in model.settings.transforms]
        for transform in self.transforms:
            transform.device = device

    def fit(self, train: Dataset) -> Dataset:
        """Learn from the training rows, and give them back transformed."""
        chosen = [view_numbers(train, step.settings.views) for step in self.transforms]
        recipe = [spec.dump() for spec in self.model.settings.transforms]
        takes = (self.model.component.accepts_blanks, self.model.component.view_kinds)
        views = []
        for number, view in enumerate(train.views):
            if not len(view.rows) and self.model.component.accepts_empty_views:
                note = {"note": f"{view.name}: not used, as no training row has it"}
                self.states.append({"steps": [note], "offsets": None, "texts": {}, "empty": True})
                continue
            if not len(view.rows):
                raise UserError(
                    f"No training row has the view {view.name!r}. Leave it out with `select_views`."
                )
            active = [number in numbers for numbers in chosen]
            fit = partial(self._fit_view, active, view, train.ids)
            state, parts = cached((recipe, takes, active, view), fit)
            self.states.append(state)
            views += parts
        return replace(train, views=tuple(views))

    def apply(self, data: Dataset) -> Dataset:
        pairs = (x for x in zip(data.views, self.states, strict=True) if "empty" not in x[1])
        parts = (self._through(state, view, data.ids, fit=False) for view, state in pairs)
        return replace(data, views=tuple(chain.from_iterable(parts)))

    def notes(self) -> list[str]:
        steps = (step for state in _with_parts(self.states) for step in state["steps"])
        return [step["note"] for step in steps if step and "note" in step]

    def warn_of_unseen(self, data: Dataset) -> None:
        """Name the categories in these raw rows that no training row had."""
        for view, root in zip(data.views, self.states, strict=True):
            known: dict[str, Any] = {}
            for state in _with_parts([root]):
                first = next(iter(state["texts"].values()), ())
                names = state.get("columns") or [view.names[at] for at, _ in first]
                known |= {name: texts for name, (_, texts) in zip(names, first, strict=True)}
            columns = (at for at in view.categories if view.names[at] in known)
            warn_of_unseen(view, {at: known[view.names[at]] for at in columns})

    def _fit_view(
        self, active: list[bool], view: View, ids: np.ndarray
    ) -> tuple[State, list[View]]:
        state = _new_state(active, view)
        return state, self._through(state, view, ids, fit=True)

    def _through(self, state: State, view: View, ids: np.ndarray, fit: bool) -> list[View]:
        refuse_infinite(view, ids)
        if state["offsets"] is not None:
            view = replace(view, values=view.values - state["offsets"])
        view, steps, checked = _single(view), state["steps"], False
        for number, step in enumerate([*self.transforms, self.model.component]):
            is_model = number == len(steps)
            if not is_model and (steps[number] is None or view.kind not in step.view_kinds):
                steps[number] = None
                continue
            refuse_raw(view, step, _spelt(self.model))
            if view.kind == "numbers" and not step.accepts_blanks and not checked:
                refuse_blanks(view, ids, _spelt(self.model))
                checked = True
            if fit and view.categories and "text" not in step.view_kinds:
                state["texts"][str(number)] = [(at, texts_in(view, at)) for at in view.categories]
                state.setdefault("columns", [view.names[at] for at in view.categories])
            view = recode(view, dict(state["texts"].get(str(number), ())))
            if not is_model:
                transform = self.transforms[number]
                with naming_rows(view, ids):
                    steps[number] = transform.fit(view) if fit else steps[number]
                    result = transform.apply(view, steps[number])
                if isinstance(result, list):
                    return self._through_parts(state, number, result, ids, fit)
                view = _single(result)
        return [view]

    def _through_parts(
        self, state: State, number: int, parts: list[View], ids: np.ndarray, fit: bool
    ) -> list[View]:
        """Each piece takes the steps after `number` alone, if any training row has it."""
        if fit:
            later = [at > number and step is not None for at, step in enumerate(state["steps"])]
            state["parts"] = [_new_state(later, x) if len(x.rows) else None for x in parts]
        pairs = zip(state["parts"], parts, strict=True)
        return [view for own, x in pairs if own for view in self._through(own, x, ids, fit)]


def _new_state(active: list[bool], view: View) -> State:
    return {"steps": [{} if x else None for x in active], "offsets": view.offsets(), "texts": {}}


def _with_parts(states: Iterable[State | None]) -> Iterator[State]:
    for state in filter(None, states):
        yield state
        yield from _with_parts(state.get("parts", ()))


def check_transforms(model: Spec[Model], data: Dataset, cells: bool) -> None:
    """Refuse unknown views and, with `cells`, the values that nothing would take."""
    specs = model.settings.transforms
    for spec in specs:
        spec.component.check(spec.settings, data)
    chosen = [view_numbers(data, spec.settings.views) for spec in specs]
    for number, view in enumerate(data.views):
        steps = (spec.component for spec, at in zip(specs, chosen, strict=True) if number in at)
        first = next((step for step in steps if view.kind in step.view_kinds), model.component)
        refuse_raw(view, first, _spelt(model))
        if cells and view.kind == "numbers" and not first.accepts_blanks:
            refuse_blanks(view, data.ids, _spelt(model))


def _spelt(model: Spec[Model]) -> Iterator[str]:
    """Its transforms as `--set` takes them. A recipe's list replaces these, so advice has all."""
    for spec in model.settings.transforms:
        changed = spec.settings.model_dump(exclude_defaults=True)
        yield json.dumps({"use": spec.use} | changed) if changed else spec.use


def _single(view: View) -> View:
    if view.kind != "numbers":
        return view
    with np.errstate(over="ignore"):
        return replace(view, values=view.values.astype(np.float32, copy=False))
