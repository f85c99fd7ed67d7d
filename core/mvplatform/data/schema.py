"""What a model was trained on, and new rows brought into that form."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pydantic
import scipy

from mvplatform.data.building import Unnamed, absent_view, is_sparse, repeated
from mvplatform.data.dataset import Dataset, View, ViewKind
from mvplatform.data.images import from_base64
from mvplatform.data.messages import log, some
from mvplatform.errors import UserError, choices

_TIME = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")


class _Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)


class ViewSchema(_Record):
    """What a saved model remembers of one view, to match new data against."""

    name: str
    features: pydantic.NonNegativeInt
    columns: tuple[str, ...] | None = None
    categories: dict[int, tuple[str, ...]] = pydantic.Field(default_factory=dict)
    """The view's text columns. Only models of format 1 also list their texts here."""
    is_sparse: bool = False
    kind: ViewKind = "numbers"

    @pydantic.model_validator(mode="after")
    def _agree_on_width(self) -> ViewSchema:
        named = len(self.columns) if self.columns else self.features
        if named != self.features or not all(0 <= at < named for at in self.categories):
            raise ValueError(f"the columns of view {self.name!r} do not fit its width")
        return self


class Schema(_Record):
    """The names and widths of a data set, without its rows."""

    views: tuple[ViewSchema, ...]
    label_kind: str | None = None
    label_names: tuple[str, ...] = ()
    with_labels: bool = pydantic.Field(False, exclude=True)
    """Whether new rows are read with their labels, as for `mvp score`."""

    @classmethod
    def of(cls, data: Dataset) -> Schema:
        bare = (replace(v, categories=dict.fromkeys(v.categories, ())) for v in data.views)
        views = tuple(ViewSchema.model_validate(view, from_attributes=True) for view in bare)
        if data.labels is None:
            return cls(views=views)
        return cls(views=views, label_kind=data.labels.kind, label_names=data.labels.names)

    def to_json(self) -> dict[str, Any]:
        """Return the schema as plain values, ready for `json.dumps`."""
        return self.model_dump(mode="json")

    @classmethod
    def from_json(cls, values: Any) -> Schema:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise UserError(f"The model's schema is damaged: {place}: {first['msg']}.") from error

    def view(self, name: str) -> ViewSchema | None:
        position = find(name, [view.name for view in self.views])
        return None if position is None else self.views[position]


def wants_labels(expected: Schema | None) -> bool:
    """Whether a reader should read the labels: for training and for scoring, not for predicting."""
    return expected is None or expected.with_labels


def find(name: str, names: Sequence[str]) -> int | None:
    """The position of a name: as it is spelt, else in another letter case."""
    return _positions([name], names)[0]


def match(
    data: Dataset, schema: Schema, medians: Mapping[int, np.ndarray | None] | None = None
) -> Dataset:
    """Rearrange new rows to have the schema's views, columns and categories, in its order.

    `medians` has the positions of the views that are needed, each with what fills absent columns.
    """
    medians = medians or dict.fromkeys(range(len(schema.views)))
    given = dict(zip(_places(data.views, schema), data.views, strict=True))
    views = (
        _conform(given.get(place) if place in medians else None, wanted, medians.get(place))
        for place, wanted in enumerate(schema.views)
    )
    return replace(data, views=tuple(views))


def _positions(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    exact = {name: position for position, name in enumerate(names)}
    folded = {name.casefold(): position for position, name in enumerate(names)}
    for name in repeated(name.casefold() for name in names):
        del folded[name]
    return [exact.get(name, folded.get(name.casefold())) for name in wanted]


def _places(views: Sequence[View], schema: Schema) -> list[Any]:
    """For each given view, its position in the schema."""
    names = [view.name for view in schema.views]
    widths = [view.features for view in schema.views]
    unnamed = all(isinstance(view.name, Unnamed) for view in views)
    places = _positions([view.name for view in views], names)
    if not unnamed and None not in places and not repeated(places):
        return places
    if not unnamed and names != [Unnamed.at(position) for position in range(len(names))]:
        name = views[places.index(None)].name if None in places else views[-1].name
        strangers = (view.name for view, at in zip(views, places, strict=True) if at is None)
        pairs = (f"{x}: {x if at in places else next(strangers, '')}" for at, x in enumerate(names))
        mapping = ", ".join(pair for pair in pairs if not pair.endswith(" "))
        raise UserError(
            f"The model has no view {name!r}. {choices(name, names)} Say which table or variable "
            f"holds each view, as in --set 'views.views={{{mapping}}}'."
        )
    found = [view.features for view in views]
    if all(widths.count(width) == 1 for width in found) and not repeated(found):
        return [widths.index(width) for width in found]
    if unnamed and len(views) == len(names):
        return list(range(len(names)))
    raise UserError(
        f"The data's views, of widths {found}, cannot be matched to the model's: "
        + ", ".join(f"{name} ({width})" for name, width in zip(names, widths, strict=True))
        + ". Give them these names, or give all of them in order, with NaN for an absent one."
    )


def _conform(view: View | None, wanted: ViewSchema, medians: np.ndarray | None) -> View:
    if view is None or not len(view.rows):
        view = absent_view(wanted.name, wanted.features, categories=wanted.categories)
    else:
        view = _as_kind(_reorder(view, wanted, medians), wanted)
    values = view.values
    if view.is_sparse != wanted.is_sparse:
        values = scipy.sparse.csr_array(values) if wanted.is_sparse else values.toarray()
    return View(wanted.name, values, view.rows, wanted.columns, view.categories, wanted.kind)


def _reorder(view: View, wanted: ViewSchema, medians: np.ndarray | None) -> View:
    if not view.columns or not wanted.columns:
        if view.features != wanted.features:
            raise UserError(
                f"View {wanted.name!r} has {view.features} columns, but the model was trained on "
                f"{wanted.features}."
            )
        return view
    if view.columns == wanted.columns:
        return view
    found = _positions(wanted.columns, view.columns)
    twice = {None, *repeated(found)}
    source = {to: at for to, at in enumerate(found) if at is not None and at not in twice}
    lacking = [to for to in range(wanted.features) if to not in source]
    missing, taken = some(wanted.columns[to] for to in lacking), set(source.values())
    extra = some(name for at, name in enumerate(view.columns) if at not in taken)
    if len(lacking) >= len(source):
        raise UserError(
            f"View {wanted.name!r} has only {len(source):,} of the model's {wanted.features:,} "
            f"columns. Missing: {missing}. Not known to the model: {extra or 'none'}."
        )
    if extra:
        log.warning(f"View {wanted.name!r}: the model does not know {extra}, and ignores these.")
    values = view.values[:, [source.get(to, 0) for to in range(wanted.features)]]
    categories = {to: view.categories[at] for to, at in source.items() if at in view.categories}
    if lacking:
        how = "blank" if medians is None else "their training medians"
        log.warning(
            f"View {wanted.name!r} lacks {len(lacking):,} of the model's columns, which are taken "
            f"to be {'0' if wanted.is_sparse else how}: {missing}."
        )
        values = _filled(values, lacking, wanted, medians)
        categories |= {to: () for to in lacking if wanted.kind == "text"}
    return replace(view, values=values, columns=wanted.columns, categories=categories)


def _filled(values: Any, columns: list[int], wanted: ViewSchema, medians: np.ndarray | None) -> Any:
    if wanted.is_sparse:
        values = scipy.sparse.csr_array(values)
        values.data[np.isin(values.indices, columns)] = 0
        values.eliminate_zeros()
        return values
    values = values.toarray() if is_sparse(values) else values
    if values.dtype == object:
        values[:, columns] = None
        return values
    values = values.astype(float)
    values[:, columns] = np.nan if medians is None else medians[columns]
    return values


def _as_kind(view: View, wanted: ViewSchema) -> View:
    if wanted.kind == "text" and len(view.categories) == view.features:
        cells = np.column_stack([view.cells(at) for at in range(view.features)])
        return View(view.name, cells, view.rows, kind="text")
    if wanted.kind == "images" and view.categories:
        return from_base64(view)
    if view.kind != wanted.kind:
        raise UserError(
            f"View {wanted.name!r} holds {view.kind}, but the model was trained on {wanted.kind}."
        )
    for column in view.categories.keys() - wanted.categories.keys():
        raise UserError(
            f"View {wanted.name!r}, column {view.column(column)} holds text, such as "
            f"{view.categories[column][-1]!r}, but held numbers when the model was trained."
        )
    vocabulary = {at: known or texts_in(view, at) for at, known in wanted.categories.items()}
    warn_of_unseen(replace(view, name=wanted.name), vocabulary)
    return recode(view, vocabulary)


def warn_of_unseen(view: View, vocabulary: Mapping[int, Sequence[str]]) -> None:
    for column, known in vocabulary.items():
        texts = texts_in(view, column)
        pairs = zip(texts, text_positions(texts, known), strict=True)
        if unseen := some(text for text, at in pairs if at is None):
            log.warning(
                f"View {view.name!r}, column {view.column(column)} holds {unseen}, which the model "
                "never saw and takes to be blank."
            )


def texts_in(view: View, column: int) -> tuple[str, ...]:
    """The different texts that these rows hold in a column. Numbers count as their spellings."""
    cells = np.unique(
        view.values[:, [column]].toarray() if view.is_sparse else view.values[:, column]
    )
    return tuple(_spelt(view, column, cells[cells == cells]))


def recode(view: View, vocabulary: Mapping[int, Sequence[str]]) -> View:
    """The view with these columns numbered by these texts. Any other text becomes blank."""
    if not vocabulary:
        return view
    values = view.values.toarray() if view.is_sparse else view.values
    values = values.astype(np.promote_types(values.dtype, np.float32))
    for column, known in vocabulary.items():
        filled = ~np.isnan(values[:, column])
        cells, inverse = np.unique(values[filled, column], return_inverse=True)
        codes = text_positions(_spelt(view, column, cells), known)
        values[filled, column] = np.array(codes, dtype=float)[inverse]  # None becomes NaN.
    return replace(view, values=values, categories={k: tuple(v) for k, v in vocabulary.items()})


def text_positions(texts: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """Where each text is among the known ones: as spelt, in another case, or as the same number."""
    codes, by_number = _positions(texts, known), _by_number(known)
    # A column of codes such as 01 arrives as numbers where a file has no other texts.
    for number, at in _by_number(texts).items():
        codes[at] = by_number.get(number) if codes[at] is None else codes[at]
    return codes


def _spelt(view: View, column: int, cells: np.ndarray) -> list[str]:
    if column in view.categories:
        return [view.categories[column][int(cell)] for cell in cells]
    return [str(cell).removesuffix(".0") for cell in cells]


def _by_number(texts: Sequence[str]) -> dict[object, int]:
    """The positions of the texts that spell a number, or a time such as 6:00 or 06:00:00."""
    positions: dict[object, int] = {}
    for position, text in enumerate(texts):
        with suppress(ValueError):
            time = _TIME.fullmatch(text)
            positions[tuple(map(int, time.groups("0"))) if time else float(text)] = position
    return positions
