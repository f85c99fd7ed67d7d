"""The built-in formats. Each imports its library only when it reads a file."""

import tempfile
from pathlib import Path

from mvplatform import Dataset, Reader, Schema
from mvplatform.builtin.readers.lear import ARCHIVES, is_lear, lear_files, read_lear
from mvplatform.builtin.readers.options import ArrayOptions, LearOptions, TableOptions
from mvplatform.builtin.readers.tables.files import SUFFIXES, split, visible
from mvplatform.builtin.readers.tables.images import images_in


class Matlab(Reader):
    """A MATLAB file of version 5 to 7.3, in the layouts that researchers publish."""

    name = "mat"
    suffixes = (".mat",)

    class Settings(ArrayOptions):
        pass

    def read(self, path: Path, expected: Schema | None = None) -> Dataset:
        from mvplatform.builtin.readers.arrays.mat import read_mat
        from mvplatform.builtin.readers.arrays.roles import from_published

        return from_published(read_mat(path), self.settings, expected)


class Npz(Reader):
    """A NumPy .npz file with an array for each view, and `labels`."""

    name = "npz"
    suffixes = (".npz",)

    class Settings(ArrayOptions):
        pass

    def read(self, path: Path, expected: Schema | None = None) -> Dataset:
        from mvplatform.builtin.readers.arrays.npz import read_npz
        from mvplatform.builtin.readers.arrays.roles import from_named

        return from_named(read_npz(path), self.settings, expected)


class Tables(Reader):
    """Text, Parquet, Excel or ARFF tables: a folder or workbook of them, or a single one.

    A sub-folder of images that are named by id is a view too.
    """

    name = "tables"
    suffixes = SUFFIXES
    own_settings = ("samples",)

    class Settings(TableOptions):
        pass

    @classmethod
    def takes(cls, path: Path) -> bool:
        if not path.is_dir():
            return super().takes(path)
        found = {split(file)[1] for file in visible(path)}
        if found - {"", ".txt"}:
            return True
        return (
            ".txt" in found or any(any(images_in(x)) for x in visible(path))
        ) and not lear_files(path)

    def read(self, path: Path, expected: Schema | None = None) -> Dataset:
        from mvplatform.builtin.readers.tables.folder import read_tables

        return read_tables(path, self.settings, expected)


class Lear(Reader):
    """The binaries of Guillaumin et al. 2009, in a folder or a tar archive."""

    name = "lear"
    suffixes = ARCHIVES

    class Settings(LearOptions):
        pass

    @classmethod
    def takes(cls, path: Path) -> bool:
        if not path.is_dir():
            return super().takes(path)
        return not Tables.takes(path) and bool(lear_files(path))

    def read(self, path: Path, expected: Schema | None = None) -> Dataset:
        from mvplatform.builtin.readers.archive import unpack

        if path.is_dir():
            return read_lear(lear_files(path), self.settings, expected)
        with tempfile.TemporaryDirectory() as folder:
            return read_lear(unpack(path, Path(folder), is_lear), self.settings, expected)
