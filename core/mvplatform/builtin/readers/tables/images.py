"""Sub-folders of images, each named by the id of its sample."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mvplatform import UserError, View
from mvplatform.builtin.readers.tables.cells import Spelling, essence
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import image_view, natural, repeated, some

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")


def images_in(folder: Path) -> Iterator[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return (x for x in paths if x.suffix.lower() in SUFFIXES and not x.name.startswith("."))


class ImageFolder(Table):
    """A table whose ids are the names of its files, so that it joins the others as they do."""

    def __init__(self, folder: Path, name: str, known: Sequence[str]) -> None:
        """`known` are the ids of the real tables, which may spell them with the file's suffix."""
        self.paths = sorted(images_in(folder.absolute()), key=lambda path: natural(path.name))
        exact = set(known)
        # Files are often numbered 007 where a table has 7.
        loose = {essence(item): item for item in known}
        for alike in repeated(map(essence, known)):
            del loose[alike]
        ids = [
            next((x for x in (path.name, path.stem) if x in exact), None)
            or loose.get(essence(path.stem), path.stem)
            for path in self.paths
        ]
        super().__init__(["file name"], {0: ids}, None, Spelling(), ids=ids, key="file name")
        self.name, self.file = name, f"{folder.name}/"
        self.shared = len(exact.intersection(ids))
        """The number of its ids that the tables have too."""

    def view(self, row_of: Mapping[str, int]) -> View:
        if twice := repeated(self.ids):
            raise UserError(
                f"{self.file} has several images of the ids {some(twice)}. Keep one of each, or "
                "put the others in a folder of their own."
            )
        path_of = dict(zip(self.ids, self.paths, strict=True))
        return image_view(self.name, [path_of.get(item) for item in row_of])
