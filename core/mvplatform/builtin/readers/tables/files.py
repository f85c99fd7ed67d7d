"""Which files of a folder are its tables."""

from pathlib import Path

from mvplatform import UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.data import log, natural, repeated, some
from mvplatform.records import is_report

TABLES = (".csv", ".tsv", ".tab", ".parquet", ".pq")
_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".feather", ".gz", ".npy", ".arff")


def visible(folder: Path) -> list[Path]:
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    return sorted(paths, key=lambda path: natural(path.stem))


def tables_in(folder: Path, options: TableOptions) -> list[Path]:
    paths = visible(folder)
    named = {"labels", str(options.labels).lower(), *map(str.lower, options.views)}
    tables = [
        path
        for path in paths
        if path.suffix.lower() in TABLES
        or (path.suffix.lower() == ".txt" and named & {path.stem.lower(), path.name.lower()})
    ]
    if not options.views and (reports := list(filter(is_report, tables))):
        log.warning("Left out, as mvp wrote them: %s.", some(path.name for path in reports))
        tables = [path for path in tables if path not in reports]
    if not tables:
        raise UserError("It holds no table. Name its .txt files: --set 'views.views=[FILE,FILE]'.")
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
    return tables
