"""The elements of an .h5ad or .h5mu file, each checked against the limits before it is loaded."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
from anndata.io import read_elem

from mvplatform import UserError, choices
from mvplatform.data import check_bytes, check_shape, is_sparse, some

WHOLE = ""
"""The modality's name in an AnnData file, which has only one."""
_TEXT_BYTES = 64


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    try:
        with h5py.File(path) as file, warnings.catch_warnings(action="ignore"):
            yield Store(file)
    except (UserError, MemoryError, PermissionError):
        raise
    except Exception as error:  # h5py and anndata raise errors of any type on a damaged file.
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"The file is damaged or truncated, or is not an AnnData or MuData file ({cause})."
        ) from error


class Store:
    """An open file. `modalities` has the group of each, in the file's order."""

    def __init__(self, file: h5py.File) -> None:
        self.file, self.declared = file, 0
        if link := file.visititems_links(lambda x, to: None if type(to) is h5py.HardLink else x):
            raise UserError(f"`{link}` is a link to data elsewhere, which is not read.")
        if file.attrs.get("axis", 0) == 1:
            raise UserError("Its modalities share features (axis=1), and views must share samples.")
        self.modalities = {WHOLE: file}
        if "mod" in file:
            listed = [
                name for name in file["mod"].attrs.get("mod-order", ()) if name in file["mod"]
            ]
            self.modalities = {name: file["mod"][name] for name in [*listed, *file["mod"]]}

    def obs(self, modality: str) -> pd.DataFrame:
        """The annotations of a modality's samples or, for `WHOLE`, those of the file."""
        node = self.modalities.get(modality, self.file)["obs"]
        if isinstance(node, h5py.Dataset):
            raise UserError("It has the layout of anndata before 0.7. Open it and save it again.")
        frame = self._load(node)
        frame.index = frame.index.astype(str)
        if len(twice := frame.index[frame.index.duplicated()].unique()):
            raise UserError(
                f"`{node.name[1:]}` repeats the ids {some(twice)}. If these are different "
                "samples, call obs_names_make_unique() and save the file again."
            )
        return frame

    def matrices(self) -> dict[str, tuple[str, str]]:
        """For each matrix, as `views.views` names it, its modality and its key there."""
        found: dict[str, tuple[str, str]] = {}
        for modality, group in self.modalities.items():
            others = [f"{part}/{key}" for part in ("layers", "obsm") for key in group.get(part, ())]
            found |= {modality or "X": (modality, "X")} if "X" in group else {}
            found |= {f"{modality}/{key}".lstrip("/"): (modality, key) for key in others}
        return found

    def matrix(self, name: str, samples: int) -> tuple[Any, pd.Index | None]:
        """A matrix of real numbers, and the names of its columns."""
        modality, key = self.locate(name)
        group = self.modalities[modality]
        values, columns = self._load(group[key]), None
        if isinstance(values, pd.DataFrame):
            values, columns = values.infer_objects().to_numpy(), values.columns.astype(str)
        elif not key.startswith("obsm/"):
            columns = pd.Index(self._load(group["var"][group["var"].attrs["_index"]])).astype(str)
        if values.dtype.kind not in "biuf" or values.ndim != 2:
            raise UserError(f"`{name}` is not a matrix of real numbers.")
        if values.shape != (samples, values.shape[1] if columns is None else len(columns)):
            raise ValueError(f"the shape of `{name}` does not fit its obs and var")
        if is_sparse(values):
            values.check_format()  # An index out of range would crash the first product.
        return values, columns

    def locate(self, name: str) -> tuple[str, str]:
        if name not in (matrices := self.matrices()):
            raise UserError(
                f"It has no matrix {name!r}. Name the views with --set 'views.views=[NAME,NAME]'. "
                + choices(name, matrices)
            )
        return matrices[name]

    def _load(self, node: Any) -> Any:
        if isinstance(node, h5py.Group):
            check_shape(f"`{node.name[1:]}`", list(map(int, node.attrs.get("shape", ()))), 0)
            node.visititems(self._count)
        self._count(node.name, node)
        return read_elem(node)

    def _count(self, _: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset):
            return
        if node.external or node.is_virtual:
            raise UserError(f"`{node.name[1:]}` refers to data in other files, which is not read.")
        size = _TEXT_BYTES if node.dtype == object else node.dtype.itemsize
        # The values of a sparse matrix are one long row, for which only their size counts.
        if node.ndim > 1:
            check_shape(f"`{node.name[1:]}`", node.shape, size)
        self.declared += (node.size or 0) * size
        check_bytes(f"The data up to `{node.name[1:]}`", self.declared)
