"""The binaries of Guillaumin et al. 2009: each row is its length, then its values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mvplatform import Dataset, Schema, UserError, choices
from mvplatform.builtin.readers.options import NONE, LearOptions
from mvplatform.data import (
    about,
    as_kind,
    assemble,
    check_bytes,
    log,
    make_view,
    matrix_labels,
    narrowest,
    repeated,
    some,
    wants_labels,
)

ARCHIVES = (".tar", ".tar.bz2", ".tar.gz", ".tgz", ".tar.xz")
SIX_VIEWS = ("DenseHue", "DenseSift", "Gist", "Hsv", "Rgb", "Lab")
_TYPES = {".hvecs": ("<u2", "<u2"), ".hvecs32": ("<u4", "<u4"), ".fvec": ("<u4", "<f4")}
_BINARY = re.compile(r"(\w[\w-]*)_(train|test)_(\w+)\.(hvecs|hvecs32|fvec)")
_DICTIONARY = re.compile(r"\w[\w-]*_dictionary\.txt")


def is_lear(name: str) -> bool:
    return bool(_BINARY.fullmatch(name) or _DICTIONARY.fullmatch(name))


def lear_files(folder: Path) -> list[Path]:
    """The LEAR files in this folder and up to three levels down, outside hidden folders."""
    patterns = ("[!.]*/" * depth + "*_*" for depth in range(4))
    found = [path for pattern in patterns for path in folder.glob(pattern) if is_lear(path.name)]
    return sorted(found) if any(path.suffix in _TYPES for path in found) else []


def read_vectors(path: Path) -> np.ndarray:
    """(rows, length) of one binary."""
    length_type, value_type = map(np.dtype, _TYPES[path.suffix])
    with about(path.name):
        size = path.stat().st_size
        check_bytes("It", size)
        cells = np.fromfile(path, length_type)
        if not len(cells) or not cells[0]:
            raise UserError("The file is empty, or its first row is.")
        length = int(cells[0])
        if size % ((length + 1) * length_type.itemsize):
            raise UserError(
                f"The file is damaged or truncated: its {size:,} bytes are not whole rows of "
                f"{length:,} values."
            )
        rows = cells.reshape(-1, length + 1)
        if len(odd := np.flatnonzero(rows[:, 0] != length)):
            raise UserError(
                f"The file is damaged: row {odd[0]} declares {rows[odd[0], 0]:,} values, and row 0 "
                f"declares {length:,}."
            )
    return rows[:, 1:].view(value_type)


def read_lear(paths: Iterable[Path], options: LearOptions, expected: Schema | None) -> Dataset:
    """The training rows, then the test rows: the papers pool them and split afresh."""
    paths = list(paths)
    binaries = [(named, path) for path in paths if (named := _BINARY.fullmatch(path.name))]
    if len(sets := sorted({named[1] for named, _ in binaries})) != 1:
        raise UserError(
            f"Expected the LEAR files of one data set, but found {some(sets) or 'none'}."
        )
    if twice := repeated(path.stem for _, path in binaries):
        raise UserError(f"It has two files for {some(twice)}.")
    files = {(named[3], named[2]): path for named, path in binaries}
    parts = [part for part in ("train", "test") if any(part == other for _, other in files)]
    lengths: dict[str, tuple[int, str]] = {}

    def pooled(name: str) -> np.ndarray:
        matrices = []
        for part in parts:
            if (name, part) not in files:
                raise UserError(f"The file {sets[0]}_{part}_{name}.* is missing.")
            path = files[name, part]
            matrices.append(narrowest(read_vectors(path)))
            rows, first = lengths.setdefault(part, (len(matrices[-1]), path.name))
            if rows != len(matrices[-1]):
                raise UserError(
                    f"The views have different lengths: {rows:,} rows in {first}, and "
                    f"{len(matrices[-1]):,} in {path.name}."
                )
        if len(set(widths := [matrix.shape[1] for matrix in matrices])) > 1:
            raise UserError(
                f"{name} has {widths[0]} columns for training and {widths[1]} for test."
            )
        return np.concatenate(matrices) if len(matrices) > 1 else matrices[0]

    found = sorted({name for name, _ in files})
    views = [make_view(name, pooled(name)) for name in _view_names(found, options, expected)]
    labels = None
    if "annot" in found and options.labels != NONE and wants_labels(expected):
        labels = as_kind(matrix_labels(pooled("annot")), options.label_kind)
        for path in (path for path in paths if path.name == f"{sets[0]}_dictionary.txt"):
            labels = replace(labels, names=_dictionary(path, len(labels.names), options.encoding))
    return assemble(np.arange(sum(rows for rows, _ in lengths.values())), views, labels)


def _view_names(found: Sequence[str], options: LearOptions, expected: Schema | None) -> list[str]:
    found = [name for name in found if name != "annot"]
    wanted = [view.name for view in expected.views] if expected else options.views or SIX_VIEWS
    for name in () if expected else options.views:
        if name not in found:
            raise UserError(f"It has no LEAR files of the view {name!r}. {choices(name, found)}")
    names = [name for name in wanted if name in found] or found
    if not names:
        raise UserError("It has labels, but no LEAR file of a view.")
    if not options.views and not expected and len(names) < len(found):
        others = some(name for name in found if name not in names)
        log.warning("Left out: %s. --set 'views.views=[NAME,NAME]' chooses the views.", others)
    return names


def _dictionary(path: Path, count: int, encoding: str) -> tuple[str, ...]:
    try:
        names = tuple(filter(None, map(str.strip, path.read_text(encoding).splitlines())))
    except (UnicodeError, LookupError) as error:
        raise UserError(
            f"{path.name} is not {encoding} text; --set views.encoding=NAME."
        ) from error
    if len(names) != count:
        raise UserError(f"{path.name} names {len(names)} labels, but the annotations have {count}.")
    return names
