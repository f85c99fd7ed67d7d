"""A data set from the matrices and annotations of one file."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvplatform import Dataset, Schema, UserError, View
from mvplatform.data import Decisions, Part, assemble, is_sparse, log, make_view, some, wants_labels
from mvplatform_anndata.annotations import Annotations
from mvplatform_anndata.store import WHOLE, Store, open_store


def read_dataset(path: Path, settings: Any, expected: Schema | None) -> Dataset:
    with open_store(path) as store:
        obs = Annotations(
            {name: store.obs(name) for name in dict.fromkeys([WHOLE, *store.modalities])}
        )
        views = []
        for name, source in _chosen(store, settings.views, expected).items():
            ids = obs.frames[store.locate(source)[0]].index
            views.append(_view(name, *store.matrix(source, len(ids)), obs.ids.get_indexer(ids)))
    if expected and len(views) == 1 and not expected.view(views[0].name):
        views = [_named_by_features(views[0], expected)]
    names = settings.label_columns or [x for x in ("label", "labels") if obs.find(x)][:1]
    labels = groups = None
    if names and settings.labels is None and wants_labels(expected):
        labels = obs.labels(names, settings.label_kind, settings.blank)
    if settings.groups and (not expected or obs.find(settings.groups)):
        groups = obs.groups(settings.groups)
    views = _without(views, settings.drop, [*names, settings.groups], strict=not expected)
    data = assemble(obs.ids.to_numpy(object), views, labels, groups)
    parts = [Part(view.name, len(view.rows), "obs_names") for view in views]
    origin = f"{some(names)} of obs" if labels else None
    return replace(data, decisions=Decisions(parts, origin, settings.groups))


def _chosen(store: Store, given: Any, expected: Schema | None) -> dict[str, str]:
    """The matrix of each view, by the view's name."""
    listed = given or [name or "X" for name in store.modalities]
    chosen = (
        given if given and isinstance(given, dict) else {x.replace("/", "_"): x for x in listed}
    )
    if expected and WHOLE not in store.modalities:
        # New rows may lack a modality.
        held = {name: x for name, x in chosen.items() if x.partition("/")[0] in store.modalities}
        return held or chosen
    if expected and set(chosen.values()).isdisjoint(store.matrices()):
        # The one matrix of an AnnData file may be any of a model's modalities, but not a layer.
        return chosen if any("/" in x for x in chosen.values()) else {"X": "X"}
    return chosen


def _view(name: str, values: Any, columns: pd.Index | None, rows: np.ndarray) -> View:
    if (np.diff(rows) < 0).any():
        order = np.argsort(rows)
        values, rows = (values.tocsr() if is_sparse(values) else values)[order], rows[order]
    view = make_view(name, values, columns=_unique(columns))
    return replace(view, rows=rows[view.rows])


def _unique(columns: pd.Index | None) -> tuple[str, ...] | None:
    """The names, with -1, -2 and so on after a repeated one. None if they only count."""
    if columns is None or list(columns) == list(map(str, range(len(columns)))):
        return None
    repeats = columns.to_series().groupby(level=0).cumcount()
    return tuple(f"{name}-{count}" if count else name for name, count in repeats.items())


def _named_by_features(view: View, expected: Schema) -> View:
    held = set(view.columns or ())
    shared = [len(held.intersection(known.columns or ())) for known in expected.views]
    if shared.count(max(shared)) > 1:
        return view
    return replace(view, name=expected.views[shared.index(max(shared))].name)


def _without(
    views: Sequence[View], patterns: Sequence[str], roles: Sequence[str | None], strict: bool
) -> list[View]:
    """Less the dropped features, and any that has the name of a label or group column."""
    features = {name for view in views for name in view.columns or ()}
    if dropped := features.intersection(roles):
        log.warning(f"Left out of the features, as labels or groups: {some(sorted(dropped))}.")
    for pattern in patterns:
        matched = {name for name in features if name == pattern or fnmatchcase(name, pattern)}
        if strict and not matched:
            raise UserError(f"views.drop: no feature matches {pattern!r}.")
        dropped |= matched
    kept = []
    for view in views:
        if view.columns and not dropped.isdisjoint(view.columns):
            at = [at for at, name in enumerate(view.columns) if name not in dropped]
            columns = tuple(view.columns[position] for position in at)
            view = replace(view, values=view.values[:, at], columns=columns)
        if not view.features:
            raise UserError(
                f"The view {view.name!r} has no features. Name the others with --set views.views."
            )
        kept.append(view)
    return kept
