"""The `views` components: the sets in the package, and the named benchmarks."""

from importlib import resources
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from mvplatform import Dataset, Settings, Source, UserError
from mvplatform.builtin.datasets.catalog import CATALOG, Entry
from mvplatform.builtin.datasets.download import by_hand, load_entry
from mvplatform.builtin.readers import Npz
from mvplatform.data import cache_folder


class Embedded(Source):
    """A set that ships in the package."""

    def load(self) -> Dataset:
        file = resources.files(__package__) / "embedded" / f"{self.name}.npz"
        with resources.as_file(file) as path:
            return Npz(Npz.Settings()).read(path)


class Yeast(Embedded):
    """Yeast: 2,417 genes with 14 labels, in two views (Elisseeff and Weston 2001). Packaged."""

    name = "yeast"


class Handwritten(Embedded):
    """UCI Multiple Features: 2,000 digits in six views (R. Duin). Packaged."""

    name = "handwritten"


class Benchmark(Source):
    """A set of the catalog, kept in `$MVP_DATA_DIR/<name>/`."""

    entry: ClassVar[Entry]

    class Settings(Settings):
        url: str | None = Field(
            None, description="The address of a mirror to download the data set from."
        )

    def load(self) -> Dataset:
        return load_entry(self.entry, self.settings.url)

    def locate(self, name: str) -> Path:
        given, folder = super().locate(name), cache_folder(self.name)
        for path in (given, folder / given):
            if path.exists():
                return path
        origin = f", from {self.entry.page}," if self.entry.file.endswith("six_view.mat") else ""
        raise UserError(f"There is no file {given}. Put {given.name}{origin} in {folder}.")


def _benchmark(entry: Entry) -> type[Source]:
    fetched = f"is downloaded on first use, from {entry.url}" if entry.url else "has no download."
    manual = by_hand(entry, f"the folder $MVP_DATA_DIR/{entry.name}")
    doc = (
        f"{entry.about}\n\nIt {fetched}\n\nTo supply it by hand: {manual}. MVP_DATA_DIR "
        "defaults to your cache folder, which is ~/.cache/mvplatform on Linux."
    )
    members = {"name": entry.name, "entry": entry, "__doc__": doc, "__module__": __name__}
    return type(entry.name.title().replace("_", ""), (Benchmark,), members)


SOURCES: list[type[Source]] = [Yeast, Handwritten, *map(_benchmark, CATALOG)]
