"""The tables at a path, and which of them are views and labels."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mvplatform import Schema, UserError, choices
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables.images import images_in
from mvplatform.builtin.readers.tables.packed import PACKED
from mvplatform.builtin.readers.tables.table import Table, model_columns
from mvplatform.data import about, find, natural, repeated, some, wants_labels
from mvplatform.records import is_report

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_TEXT = (*_DELIMITED, ".arff")
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
SUFFIXES = (*_TEXT, *_PARQUET, *_WORKBOOKS, *(text + end for text in _TEXT for end in PACKED))
_MAY_BE_NOTES = (".txt", *_WORKBOOKS)
_PAPERS = re.compile(r"read_?me|licen[cs]e", re.IGNORECASE)
_LIKE_LABELS = re.compile(r"(^|[\W_])labels?($|[\W\d_]|(?-i:[A-Z][a-z]))", re.IGNORECASE)
_LIKE_TARGETS = re.compile(r"(y|gt|targets?|class(es)?|ground_?truth)([\W_].*)?", re.IGNORECASE)
"""Views have such names too, but then more than a column."""
NOT_CHOSEN, PAPERS = "not in views.views", "documentation"


@dataclass(frozen=True)
class Entry:
    """A file or a sheet, not yet read."""

    name: str
    file: str
    suffix: str
    open: Callable[[], Table]

    def read(self) -> Table:
        with about(self.file):
            table = self.open()
        table.name, table.file = self.name, self.file
        return table


def visible(folder: Path) -> list[Path]:
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    return sorted(paths, key=lambda path: natural(split(path)[0]))


def split(path: Path) -> tuple[str, str]:
    """The name and the format: `rna` and `.csv` of `rna.csv.gz`. Other files have no format."""
    plain = path.with_suffix("") if path.suffix.lower() in PACKED else path
    known = path.name.lower().endswith(SUFFIXES) and not path.is_dir()
    return plain.stem, plain.suffix.lower() if known else ""


class Listing:
    """What a folder, a workbook or one file holds."""

    def __init__(self, path: Path, options: TableOptions, expected: Schema | None) -> None:
        self.options, self.expected = options, expected
        self.left_out: dict[str, str] = {}
        """The reason for each file or sheet that is not used."""
        self.image_folders: dict[str, Path] = {}
        """By the name of the view that each may be."""
        self.entries = list(self._in_folder(path) if path.is_dir() else self._in_file(path))
        self.is_one_file = len(self.entries) == 1 and not path.is_dir()
        self._labels = self._label_entry()
        self._others = [entry for entry in self.entries if entry is not self._labels]
        self.splits_a_table = len(self._others) == 1 and isinstance(options.views, dict)
        """Whether `views.views` names columns, and not tables."""
        if not expected:
            self._refuse_idle_settings()

    def label_table(self) -> Table | None:
        wanted = wants_labels(self.expected) and self.options.labels != NONE
        if self._labels and (wanted or (self.options.groups and not self.expected)):
            return self._labels.read()
        return None

    def view_tables(self) -> list[Table]:
        if self.splits_a_table:
            return [self._others[0].read()]
        chosen = self._chosen()
        if not chosen and not (self.image_folders and self.options.views):
            return self._without_notes(self._unchosen())
        files = {entry.file for entry in chosen}
        self.left_out |= {x.file: NOT_CHOSEN for x in self._others if x.file not in files}
        return [entry.read() for entry in chosen]

    def table_with(self, column: str) -> Table | None:
        """A table outside `views.views` that has this column, such as a sheet of metadata."""
        for entry in self._others:
            if self.left_out.get(entry.file) == NOT_CHOSEN:
                with suppress(UserError):  # A table that is no view need not be readable.
                    if (table := entry.read()).matching(column):
                        del self.left_out[entry.file]
                        return table
        return None

    def _in_folder(self, folder: Path) -> Iterator[Entry]:
        paths = visible(folder)
        named = {source for _, source in self.options.named_views()} | {self.options.labels}
        sure = {name for name, suffix in map(split, paths) if suffix not in ("", *_MAY_BE_NOTES)}
        has_arff = any(split(path)[1] == ".arff" for path in paths)
        for path in paths:
            name, suffix = split(path)
            if suffix and (path.name in named or (name in named and name not in sure)):
                reason = ""
            elif has_arff and path.suffix.lower() == ".xml":
                continue
            elif _PAPERS.fullmatch(name):
                reason = PAPERS
            elif any(images_in(path)):
                self._add_images(path)
                continue
            elif not suffix:
                reason = "not a table"
            elif suffix in _MAY_BE_NOTES and name in sure:
                reason = "another table has its name"
            else:
                reason = "mvp wrote it" if name not in named and is_report(path) else ""
            if reason:
                self.left_out[path.name] = reason
            else:
                with about(path.name):
                    yield from self._in_file(path, in_folder=True)

    def _add_images(self, folder: Path) -> None:
        names = {source: view or source for view, source in self.options.named_views()}
        name = names.get(folder.name, folder.name)
        if self.expected and not self.expected.view(name):
            self.left_out[folder.name] = "the model has no such view"
        elif names and folder.name not in names:
            self.left_out[folder.name] = NOT_CHOSEN
        else:
            self.image_folders[name] = folder

    def _in_file(self, path: Path, in_folder: bool = False) -> Iterator[Entry]:
        name, suffix = split(path)
        options, known = self.options.of_table(path.name, name), model_columns(self.expected)
        if suffix not in _WORKBOOKS:
            yield Entry(name, path.name, suffix, partial(_read, path, suffix, options, known))
            return
        from mvplatform.builtin.readers.tables.workbook import Workbook

        book = Workbook(path)
        self.left_out |= {f"{path.name}, sheet {sheet}": "hidden" for sheet in book.hidden}
        for sheet in book.sheets:
            read = partial(book.read, sheet, options.of_table(sheet.strip()), known)
            if len(book.sheets) == 1 or (in_folder and sheet == "Sheet1"):
                yield Entry(name, path.name, suffix, read)
            else:
                yield Entry(sheet.strip(), f"{path.name}, sheet {sheet}", suffix, read)

    def _named(self, name: str) -> Entry | None:
        at = find(name, [entry.file for entry in self.entries])
        at = find(name, [entry.name for entry in self.entries]) if at is None else at
        return None if at is None else self.entries[at]

    def _no_table(self, name: str, advice: str = "") -> UserError:
        names = [entry.name for entry in self.entries]
        return UserError(f"It has no table {name!r}. {choices(name, names)}{advice}")

    def _label_entry(self) -> Entry | None:
        name, needed = self.options.labels, wants_labels(self.expected)
        if name not in (None, NONE):
            if not (entry := self._named(str(name))) and needed:
                advice = f" For a column, --set 'views.label_columns=[\"{name}\"]'."
                raise self._no_table(str(name), advice)
            return entry
        usual = [entry for entry in self.entries if entry.name.lower() in ("labels", "label")]
        if len(usual) > 1 and name is None and needed:
            raise UserError(
                f"Two tables hold labels: {some(entry.file for entry in usual)}. Choose one: "
                f"--set 'views.labels={usual[0].file}'."
            )
        return usual[0] if usual and not self.is_one_file else None

    def _chosen(self) -> list[Entry]:
        """The tables that `views.views` names. New rows may lack some, or all, of them."""
        chosen, absent = [], []
        for view, source in self.options.named_views():
            if (view or source) in self.image_folders:
                continue
            entry = self._named(source) or (self._named(view) if view and self.expected else None)
            if not entry and not self.expected:
                raise self._no_table(source)
            if entry and entry is self._labels and not self.options.label_columns:
                raise UserError(f"{entry.file} holds the labels. Take it out of views.views.")
            chosen += [replace(entry, name=view or entry.name)] if entry else []
            absent += [] if entry else [source]
        self.left_out |= dict.fromkeys(absent if chosen else (), "there is no such table")
        return chosen

    def _unchosen(self) -> list[Entry]:
        """Every table, less those that are named like labels."""
        options, expected, views = self.options, self.expected, []
        for entry in self._others:
            is_known = self.is_one_file or (expected and expected.view(entry.name))
            if is_known or not _is_like_labels(entry):
                views.append(entry)
            elif self._labels or expected or options.labels or options.label_columns:
                self.left_out[entry.file] = "named like the labels"
            else:
                raise UserError(
                    f"{entry.file} may hold the labels. Say so with --set 'views.labels="
                    f"{entry.name}', or name the views with --set 'views.views=[NAME,NAME]'."
                )
        if twice := repeated(entry.name for entry in views):
            raise UserError(
                f"Two tables have the name {some(twice)}. Remove one, or name the files: "
                "--set 'views.views=[FILE,FILE]'."
            )
        if not views and not self.image_folders:
            raise UserError("It has no table of a view.")
        return views

    def _without_notes(self, entries: Sequence[Entry]) -> list[Table]:
        """These tables, less the .txt files and sheets that hold only prose."""
        tables, expected = [], self.expected
        known = [entry for entry in entries if expected and expected.view(entry.name)]
        for entry in entries:
            if known and entry not in known and entry.suffix in _MAY_BE_NOTES:
                self.left_out[entry.file] = "the model has no such view"
                continue
            try:
                tables.append(entry.read())
            except UserError as error:
                if entry.suffix != ".txt" or all(x.suffix == ".txt" for x in entries):
                    raise
                self.left_out[entry.file] = str(error).removeprefix(f"{entry.file}: ").rstrip(".")
        doubtful = {x.file for x in entries if x.suffix in _MAY_BE_NOTES and x not in known}
        notes = [x for x in tables if x.file in doubtful and _is_prose(x, tables)]
        if len(notes) == len(tables):
            return tables
        self.left_out |= {table.file: "it has no numbers and no ids" for table in notes}
        return [table for table in tables if table not in notes]

    def _refuse_idle_settings(self) -> None:
        for name in self.options.tables:
            if not any(name in (entry.name, entry.file) for entry in self.entries):
                raise self._no_table(name, " Correct views.tables.")
        formats = {"sep": _DELIMITED, "encoding": _TEXT, "header": (*_DELIMITED, *_WORKBOOKS)}
        for key, suffixes in formats.items():
            given = getattr(self.options, key) != TableOptions.model_fields[key].default
            if given and not any(entry.suffix in suffixes for entry in self.entries):
                files = some(entry.file for entry in self.entries)
                raise UserError(f"views.{key} does not apply to {files}. Leave it out.")


def _read(path: Path, suffix: str, options: TableOptions, known: set[str]) -> Table:
    """A format's library is imported only to read a file of it."""
    if suffix in _PARQUET:
        from mvplatform.builtin.readers.tables.parquet import read_parquet

        return read_parquet(path, options)
    if suffix == ".arff":
        from mvplatform.builtin.readers.tables.arff import read_arff

        return read_arff(path, split(path)[0], options)
    from mvplatform.builtin.readers.tables.csv import read_csv

    return read_csv(path, options, known)


def _is_like_labels(entry: Entry) -> bool:
    if _LIKE_LABELS.search(entry.name):
        return True
    with suppress(UserError):
        if _LIKE_TARGETS.fullmatch(entry.name):
            return len((table := entry.read()).columns) <= 1 + table.has_header
    return False


def _is_prose(table: Table, tables: Sequence[Table]) -> bool:
    """Whether it has no numbers, and no column or id by which another table could join it."""
    for other in (other for other in tables if other is not table):
        if table.folded.keys() & other.folded.keys() - {""}:
            return False
        if set(table.text(0)).intersection(other.text(0)) - {""}:
            return False
    return not len(table) or all(table.values(at) is None for at in table.free())
