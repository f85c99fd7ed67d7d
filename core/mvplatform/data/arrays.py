"""Data that is already in memory, as users of scikit-learn, imml and mvlearn hold it."""

from collections.abc import Mapping, Sequence
from itertools import combinations, zip_longest
from typing import Any

import numpy as np

from mvplatform.data.building import Unnamed, absent_view, is_sparse, make_view, repeated, tidy
from mvplatform.data.dataset import Dataset, Labels, View
from mvplatform.data.images import holds_images, image_view
from mvplatform.data.labels import class_labels, matrix_labels, number_labels
from mvplatform.data.messages import about, some
from mvplatform.errors import UserError


def from_arrays(
    views: Sequence[Any] | Mapping[str, Any],
    labels: Any = None,
    numbers: bool = False,
    groups: Any = None,
    weights: Any = None,
) -> Dataset:
    """Build a `Dataset` from a list or dict of arrays, sparse matrices or data frames.

    Every view has a row for every sample: all NaN where the sample lacks that view. None stands
    for a view that no sample has. `labels` is one class a sample (NaN or None for no class), or a
    (samples, labels) matrix with NaN for unknown entries. With `numbers`, they are numeric
    targets. Rows with the same value in `groups` are never split, and `weights` say how much each
    counts. Rows keep their order, and their ids are their numbers.
    """
    if isinstance(views, Mapping):
        named = {x if isinstance(x, str) else str(x): values for x, values in views.items()}
    elif isinstance(views, list | tuple) or getattr(views, "ndim", 0) == 3:
        named = {Unnamed.at(position): values for position, values in enumerate(views)}
    else:
        raise UserError(f"Give the views as a list or a dict, not as one {type(views).__name__}.")
    beside = {"the labels": labels, "the groups": groups, "the weights": weights}
    _refuse_unaligned({repr(name): x for name, x in named.items()} | beside)
    built, lengths = [], {}
    for name, values in named.items():
        if values is None:
            built.append(absent_view(name))
            continue
        with about(f"View {name!r}"):
            view, lengths[repr(name)] = _view(name, values)
        built.append(view)
    if not any(lengths.values()):
        raise UserError("There is no view with any rows.")
    if labels is not None:
        labels = _labels(labels, numbers)
        lengths["the labels"] = len(labels.values)
    if groups is not None:
        groups = _groups(groups)
        lengths["the groups"] = len(groups)
    if weights is not None:
        weights = _weights(weights)
        lengths["the weights"] = len(weights)
    if len(set(lengths.values())) > 1:
        raise UserError(
            "The numbers of rows differ: "
            + ", ".join(f"{length} in {name}" for name, length in lengths.items())
            + ". Give every view a row for every sample, with NaN where the view is missing."
        )
    data = Dataset(np.arange(max(lengths.values())), tuple(built), labels, groups, weights)
    if len(empty := np.flatnonzero(~data.present.any(1))):
        raise UserError(f"Every row needs a view, and these have none: {some(empty)}.")
    return data


def _is_pandas(values: Any) -> bool:
    return hasattr(values, "iloc")


def _refuse_unaligned(tables: Mapping[str, Any]) -> None:
    """Rows pair by position, which is wrong for frames whose indices say otherwise."""
    indices = [(name, table.index) for name, table in tables.items() if _is_pandas(table)]
    for (name, index), (other_name, other) in combinations(indices, 2):
        if index.equals(other):
            continue
        ids, others = list(map(str, index)), list(map(str, other))
        # A frame that only counts its rows has no ids, unless the other frame shares its numbers.
        counts = list(map(str, range(len(ids)))) in (ids, others)
        if ids == others or (counts and set(ids).isdisjoint(others)):
            continue
        pairs = enumerate(zip_longest(ids, others))
        row, (one, two) = next((row, pair) for row, pair in pairs if pair[0] != pair[1])
        how = "the same index in different orders" if set(ids) == set(others) else "other indices"
        raise UserError(
            f"The data frames have {how}: row {row} is {one!r} in {name} and {two!r} in "
            f"{other_name}. Align them with `frame.reindex(ids)`, which leaves NaN where a sample "
            "is absent. To pair rows by position, use `frame.reset_index(drop=True)` on each."
        )


def _view(name: str, values: Any) -> tuple[View, int]:
    details: dict[str, Any] = {}
    if (cells := _one_column(values)) and holds_images(cells):
        return image_view(name, cells), len(cells)
    if isinstance(values, list | tuple) and any(isinstance(cell, str) for cell in values):
        import pandas as pd

        values = pd.Series(values, dtype=object)
    if _is_pandas(values):
        values, details = _frame(values.to_frame() if values.ndim == 1 else values)
    elif not is_sparse(values):
        values = _numbers(values)
    if values.ndim != 2 or not values.shape[1]:
        raise UserError(f"Expected samples x features, but the shape is {values.shape}.")
    return make_view(name, values, **details), values.shape[0]


def _one_column(values: Any) -> Sequence[Any]:
    """The cells of a list, or of an array or frame that is one column of Python objects."""
    if isinstance(values, list | tuple):
        return values
    if not is_sparse(values) and getattr(values, "shape", (0, 0))[1:] in ((), (1,)):
        return cells.ravel().tolist() if (cells := np.asarray(values)).dtype == object else ()
    return ()


def _frame(frame: Any) -> tuple[np.ndarray, dict[str, Any]]:
    from pandas.api.types import infer_dtype, is_numeric_dtype

    names = tuple(map(str, frame.columns))
    if twice := repeated(names):
        raise UserError(f"Two columns have the same name: {some(twice)}.")
    frame, categories = frame.set_axis(range(len(names)), axis=1), {}
    numbers = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
    for position, kind in enumerate(frame.dtypes):
        if not is_numeric_dtype(kind) and infer_dtype(frame[position].dropna()) not in numbers:
            text = frame[position].astype("string").map(tidy, na_action="ignore").replace("", None)
            codes, texts = text.factorize(sort=True)
            frame[position] = np.where(codes < 0, np.nan, codes)
            categories[position] = tuple(texts)
    plain = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in frame.dtypes)
    values = (frame if plain else frame.astype("Float64")).to_numpy(
        **({} if plain else {"dtype": float, "na_value": np.nan})
    )
    counted = names == tuple(map(str, range(len(names))))
    return values, {"columns": None if counted else names, "categories": categories}


def _numbers(values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OUS":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise UserError(f"Expected numbers ({error}). Text columns need a data frame.") from error
    if array.dtype.kind not in "biuf":
        raise UserError(f"Expected real numbers, not {array.dtype}.")
    return array


def _groups(groups: Any) -> np.ndarray:
    import pandas as pd

    if (given := np.asarray(groups)).ndim != 1:
        raise UserError(f"Expected one group a sample, but the shape is {given.shape}.")
    numbers = pd.factorize(given)[0]
    if (numbers < 0).any():
        raise UserError(f"These rows have no group: {some(np.flatnonzero(numbers < 0))}.")
    return np.asarray(numbers)


def _weights(weights: Any) -> np.ndarray:
    given = _numbers(weights).astype(float)
    if given.ndim != 1 or not np.isfinite(given).all() or (given < 0).any():
        raise UserError("Expected one weight a sample, which is a number and is not negative.")
    if not given.any():
        raise UserError("All weights are zero, so there is nothing to learn from.")
    return given


def _labels(labels: Any, numbers: bool) -> Labels:
    names = tuple(map(str, getattr(labels, "columns", ())))
    with about("The labels"):
        if is_sparse(labels):
            return number_labels(labels) if numbers else matrix_labels(labels)
        if _is_pandas(labels):
            labels = labels.astype(object).where(labels.notna(), None)
        array = labels if isinstance(labels, np.ndarray) else np.asarray(labels, dtype=object)
        if numbers and array.ndim in (1, 2):
            return number_labels(_numbers(array).reshape(len(array), -1), names)
        if array.ndim == 2:
            return matrix_labels(_numbers(array), names)
        if array.ndim != 1:
            raise UserError(f"Expected classes or a matrix, but the shape is {array.shape}.")
        if array.dtype.kind == "O" and any(isinstance(item, str) for item in array):
            array = np.array(["" if x is None or x != x else str(x) for x in array])
        return class_labels(array.astype(str) if array.dtype.kind in "UST" else _numbers(array))
