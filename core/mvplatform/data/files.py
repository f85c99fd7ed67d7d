"""From a path to the reader of its format."""

import tempfile
from pathlib import Path

from mvplatform.data.assembly import repeated
from mvplatform.data.dataset import Dataset
from mvplatform.data.matching import Schema
from mvplatform.data.messages import about, log, natural, some
from mvplatform.data.options import ReadOptions
from mvplatform.data.readers.lear import is_lear, lear_files, read_lear
from mvplatform.errors import UserError, choices

ARCHIVES = (".tar", ".tar.bz2", ".tar.gz", ".tgz", ".tar.xz")
_TABLES = (".csv", ".tsv", ".tab", ".parquet", ".pq")
_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".feather", ".gz", ".npy", ".arff")
_FORMATS = (
    "Give a .mat or .npz file, a folder of CSV, TSV or Parquet tables, one such table, or LEAR "
    "files in a folder or a tar archive."
)


def read_data(
    path: Path, options: ReadOptions | None = None, expected: Schema | None = None
) -> Dataset:
    """The data at this path. New rows for a model with the `expected` schema get no labels."""
    with about(path):
        return _read(path, options or ReadOptions(), expected)


def _read(path: Path, options: ReadOptions, expected: Schema | None) -> Dataset:
    suffix = path.suffix.lower()
    if not path.exists():
        nearby = [other.name for other in path.parent.glob(f"[!.]*{path.suffix}")]
        hint = f" {choices(path.name, nearby)}" if suffix and 0 < len(nearby) <= 10 else ""
        raise UserError(f"There is no such file or folder.{hint}")
    if path.is_dir():
        return _read_folder(path, options, expected)
    if suffix == ".mat":
        from mvplatform.data.matrices import from_published
        from mvplatform.data.readers.mat import read_mat

        return from_published(read_mat(path), options, expected)
    if suffix == ".npz":
        from mvplatform.data.matrices import from_named
        from mvplatform.data.readers.npz import read_npz

        return from_named(read_npz(path), options, expected)
    if suffix in (*_TABLES, ".txt"):
        from mvplatform.data.tables.folder import read_table

        return read_table(path, options, expected)
    if path.name.lower().endswith(ARCHIVES):
        from mvplatform.data.readers.archive import unpack

        with tempfile.TemporaryDirectory() as folder:
            return read_lear(unpack(path, Path(folder), is_lear), options, expected)
    raise UserError(f"This is not a format that can be read. {_FORMATS}")


def _read_folder(folder: Path, options: ReadOptions, expected: Schema | None) -> Dataset:
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    paths.sort(key=lambda path: natural(path.stem))
    named = {"labels", str(options.labels).lower(), *map(str.lower, options.views)}
    tables = [
        path
        for path in paths
        if path.suffix.lower() in _TABLES
        or (path.suffix.lower() == ".txt" and named & {path.stem.lower(), path.name.lower()})
    ]
    if not tables:
        if binaries := lear_files(folder):
            return read_lear(binaries, options, expected)
        raise UserError(f"It holds {some(path.name for path in paths) or 'nothing'}. {_FORMATS}")
    stems = [path.stem for path in tables]
    if not options.views:
        if twice := repeated(stems):
            raise UserError(
                f"Two tables have the name {some(twice)}. Remove one, or name the files: "
                "--set 'views.views=[FILE,FILE]'."
            )
        unread = [
            x.name for x in paths if x.suffix.lower() in _OTHER_TABLES and x.stem not in stems
        ]
        if unread:
            log.warning("Left out, as only CSV, TSV and Parquet are read: %s.", some(unread))
    from mvplatform.data.tables.folder import read_tables

    return read_tables(tables, options, expected)
