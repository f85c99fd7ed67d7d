"""Labels and groups, from the columns of `obs`."""

from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from mvplatform import Labels, UserError, choices
from mvplatform.data import (
    as_kind,
    class_labels,
    find,
    group_numbers,
    log,
    matrix_labels,
    number_labels,
    repeated,
    some,
    tidy,
    vector_labels,
)

_BLANKS = ("", "na", "n/a", "nan", "null", "<na>")


class Annotations:
    """The `obs` of the file, under the name "", and of each modality."""

    def __init__(self, frames: Mapping[str, pd.DataFrame]) -> None:
        self.frames = frames
        self.ids = pd.Index(np.concatenate([x.index for x in frames.values()])).unique()
        self.names = list(dict.fromkeys(name for x in frames.values() for name in x.columns))

    def find(self, name: str) -> list[pd.Series]:
        """The file's own column of this name, or else those of the modalities."""
        found = []
        for modality, frame in self.frames.items():
            bare = name.removeprefix(f"{modality}:")
            if (at := find(bare, [tidy(str(x)) for x in frame.columns])) is not None:
                found.append(frame.iloc[:, at])
                if not modality:
                    break
        return found

    def column(self, name: str, blank: Sequence[str] = ()) -> pd.Series:
        """A value for each id: numbers, or else text, with NaN where it is unknown."""
        if not (found := self.find(name)):
            raise UserError(f"`obs` has no column {name!r}. {choices(name, self.names)}")
        cells = pd.concat([_plain(column, blank) for column in found]).dropna()
        if len(found) > 1 and (cells.groupby(level=0).nunique() > 1).any():
            owner = next(modality for modality, x in self.frames.items() if found[0].name in x)
            raise UserError(
                f"The modalities disagree on the column {name!r}. Name one, as in {owner}:{name}."
            )
        return cells[~cells.index.duplicated()].reindex(self.ids)

    def groups(self, name: str) -> np.ndarray:
        codes = self.column(name).factorize(sort=True)[0]
        return group_numbers(np.where(codes < 0, np.nan, codes).tolist(), self.ids.to_numpy(), name)

    def labels(self, names: Sequence[str], kind: str | None, blank: Sequence[str]) -> Labels:
        columns = [self.column(name, blank) for name in names]
        if len(columns) == 1 and kind in (None, "classes") and not is_numeric_dtype(columns[0]):
            labels = class_labels(columns[0].fillna("").to_numpy(str))
            keys = [normalize("NFKC", name).casefold().rstrip(".") for name in labels.names]
            twice = set(repeated(keys))
            if alike := [x for x, key in zip(labels.names, keys, strict=True) if key in twice]:
                log.warning(f"These look like one class, but are kept apart: {some(alike)}.")
            return labels
        if len(columns) == 1 and kind == "multilabel" and not _are_ticks(columns[0]):
            return as_kind(self.labels(names, "classes", blank), kind)
        values = np.column_stack([_numbers(*pair) for pair in zip(names, columns, strict=True)])
        distinct = np.unique(values[values == values])
        if kind == "numbers" or (kind is None and (distinct % 1).any()):
            return number_labels(values, names)
        if len(names) > 1 and kind is None and not np.isin(distinct, (-1, 0, 1)).all():
            return number_labels(values, names)
        if len(names) > 1 or kind == "multilabel":
            return as_kind(matrix_labels(values, names), kind)
        return vector_labels(values[:, 0], names[0], kind)


def _plain(column: pd.Series, blank: Sequence[str]) -> pd.Series:
    """Floats, or else tidy texts. Categories and booleans are text."""
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        numbers = column.astype(float)
        return numbers.mask(numbers.isin(pd.to_numeric(pd.Series(blank), errors="coerce")))
    texts = column.astype(object).map(lambda cell: tidy(str(cell)), na_action="ignore")
    unknown = {*_BLANKS, *map(str.lower, blank)}
    return texts.astype(object).mask(texts.map(lambda text: str(text).lower() in unknown))


def _as_numbers(column: pd.Series) -> Any:
    return pd.to_numeric(column.replace({"True": 1, "False": 0}), errors="coerce")


def _are_ticks(column: pd.Series) -> bool:
    return bool(_as_numbers(column.dropna()).isin((0, 1)).all())


def _numbers(name: str, column: pd.Series) -> np.ndarray:
    numbers = _as_numbers(column)
    if len(texts := column[numbers.isna() & column.notna()]):
        raise UserError(
            f"The column {name!r} holds text, such as {some(texts[:1])}. Numeric targets and "
            "several label columns need numbers, or true and false. For classes, name one column."
        )
    return np.asarray(numbers, float)
