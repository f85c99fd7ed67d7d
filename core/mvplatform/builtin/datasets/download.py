"""The folder of a named data set: found there, unpacked there, or downloaded into it."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mvplatform import Dataset, UserError
from mvplatform.builtin.datasets.catalog import Entry
from mvplatform.builtin.readers import Matlab
from mvplatform.builtin.readers.lear import ARCHIVES, SIX_VIEWS, is_lear, lear_files, read_lear
from mvplatform.builtin.readers.options import LearOptions
from mvplatform.data import about, cache_folder

_TIMEOUT_SECONDS = 30


def load_entry(entry: Entry, mirror: str | None = None) -> Dataset:
    """The set from its .mat file, else its LEAR files, else its archive, else its address."""
    folder = cache_folder(entry.name)
    held = sorted(folder.glob("[!.]*"))
    for path in held:
        if path.name.lower() == entry.file.lower():
            return _read(entry, path)
    if binaries := lear_files(folder):
        with about(folder):
            return _checked(entry, read_lear(binaries, LearOptions(views=list(SIX_VIEWS)), None))
    for path in held:
        if path.name.lower().endswith(ARCHIVES):
            return _read(entry, path)
    url = mirror or entry.url
    if url is None:
        raise UserError(f"{entry.name} cannot be downloaded automatically. {_advice(entry)}")
    if os.environ.get("MVP_OFFLINE", "0").lower() not in ("", "0", "false", "no", "off"):
        raise UserError(
            f"{entry.name} is not on this machine, and --offline forbids a download. "
            f"{_advice(entry)}"
        )
    try:
        return _download(entry, url)
    except (OSError, ValueError) as error:
        cause = str(error).rstrip(".")
        raise UserError(
            f"Cannot get {entry.name} from {url}: {cause}.\n{_advice(entry)}"
        ) from error


def by_hand(entry: Entry, folder: object) -> str:
    """How to supply a set's files."""
    advice = f"Put {entry.file}, from {entry.page or entry.url}, in {folder}"
    if entry.page and entry.url:
        advice += f", or download {entry.url} into that folder, packed or unpacked"
    return advice


def _advice(entry: Entry) -> str:
    return f"{by_hand(entry, cache_folder(entry.name))} (MVP_DATA_DIR moves that folder)."


def _download(entry: Entry, url: str) -> Dataset:
    """The file gets its name only once it has been read and has the right shape."""
    import pooch

    folder = cache_folder(entry.name)
    folder.mkdir(parents=True, exist_ok=True)
    name = Path(url).name if url.lower().endswith(ARCHIVES) else entry.file
    print(
        f"Downloading {entry.about}\n  from {url}\n  into {folder}\n--offline forbids downloads, "
        f"and `mvp list views {entry.name}` says how to supply the files by hand.",
        file=sys.stderr,
    )
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(
        progressbar=True, timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16
    )
    with _scratch(folder) as scratch:
        path = Path(pooch.retrieve(url, entry.sha256, name, scratch, downloader=downloader))
        data = _read(entry, path)
        path.replace(folder / name)
    return data


def _read(entry: Entry, path: Path) -> Dataset:
    if path.name.lower().endswith(ARCHIVES):
        return _unpack(entry, path)
    *views, labels = entry.variables or [None]
    reader = Matlab(Matlab.Settings.model_validate({"views": views, "labels": labels}))
    with about(path):
        return _checked(entry, reader.read(path))


def _unpack(entry: Entry, path: Path) -> Dataset:
    """Unpacking takes far longer than reading, so the files stay if the folder can be written."""
    from mvplatform.builtin.readers.archive import unpack

    def wanted(name: str) -> bool:
        kind = name.partition(".")[0].rpartition("_")[2]
        return is_lear(name) and kind in (*SIX_VIEWS, "annot", "dictionary")

    folder = cache_folder(entry.name)
    with about(path), _scratch(folder) as scratch:
        (unpacked := scratch / "unpacked").mkdir()
        binaries = unpack(path, unpacked, wanted)
        data = _checked(entry, read_lear(binaries, LearOptions(views=list(SIX_VIEWS)), None))
        with suppress(OSError):  # A read-only folder, or another run got there first.
            unpacked.rename(folder / unpacked.name)
    return data


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder, which no search looks into if a killed run leaves it behind."""
    parent = folder if os.access(folder, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=parent) as scratch:
        yield Path(scratch)


def _checked(entry: Entry, data: Dataset) -> Dataset:
    found = (len(data), len(data.views), len(data.labels.names) if data.labels else 0)
    wanted = (entry.samples or len(data), entry.views, entry.labels)
    if found != wanted:
        shape = "{:,} samples, {} views and {} labels"
        raise UserError(
            f"It has {shape.format(*found)}, but {entry.name} has {shape.format(*wanted)}. "
            "To use it all the same, give its path with --data."
        )
    return data
