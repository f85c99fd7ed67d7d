"""A data set from tables that are joined by id."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path

import numpy as np

from mvplatform import Dataset, Labels, Schema, UserError, View
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables import keys, roles, shapes
from mvplatform.builtin.readers.tables.cells import has_codes
from mvplatform.builtin.readers.tables.columns import text_columns, to_view
from mvplatform.builtin.readers.tables.files import NOT_CHOSEN, PAPERS, Listing
from mvplatform.builtin.readers.tables.images import ImageFolder
from mvplatform.builtin.readers.tables.labels import table_labels
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import (
    Decisions,
    Part,
    about,
    assemble,
    group_numbers,
    log,
    some,
    wants_labels,
)


def read_tables(path: Path, options: TableOptions, expected: Schema | None) -> Dataset:
    """The data set in a folder, a workbook or one table."""
    listing = Listing(path, options, expected)
    label_table, views, metadata = _open(listing)
    tables = [*views, *([] if label_table is None else [label_table]), *metadata]
    if tables:
        keys.give_ids(tables, options, expected)
        _refuse_samples_as_headers(tables, options)
    group_of = roles.take_groups(tables, options.groups)

    labels, found = None, roles.take_labels(label_table, [*views, *metadata], options, expected)
    if found and options.labels != NONE and wants_labels(expected):
        with about(found[0].file):
            labels = table_labels(*found, options)
    if not options.groups and not expected:
        roles.warn_of_subjects(tables)
    views = _with_features(views, found, labels, listing)
    codes = [name for table in views for name in _code_columns(table)]

    tables = [table for table in tables if table.file not in listing.left_out]
    images = _image_folders(tables, listing)
    if not views and not images:
        raise UserError("It has no table of a view, and no folder of images that are named by id.")
    tables += images
    ids = keys.joined_ids(tables, bool(expected))
    row_of = {item: row for row, item in enumerate(ids)}
    data = assemble(
        keys.id_array(ids),
        [view for table in views for view in _views_in(table, row_of, listing)]
        + [folder.view(row_of) for folder in images],
        _spread(labels, found[0], row_of) if labels and found else None,
    )
    if options.groups and (not expected or (expected.with_labels and any(group_of.values()))):
        cells = [group_of.get(str(item), "") for item in data.ids.tolist()]
        data = replace(data, groups=group_numbers(cells, data.ids, options.groups))
    return replace(data, decisions=_decisions(tables, found if labels else None, listing, codes))


def _code_columns(table: Table) -> Iterator[str]:
    for at in table.free():
        if has_codes(table.texts.get(at, ())) and table.values(at) is not None:
            yield table.columns[at]


def _open(listing: Listing) -> tuple[Table | None, list[Table], list[Table]]:
    """The label table, the views' tables with their samples in rows, and tables of metadata."""
    options, expected = listing.options, listing.expected
    label_table, views = listing.label_table(), listing.view_tables()
    others = [] if label_table is None else [label_table]
    wanted = [options.groups] if options.groups and not expected else []
    wanted += options.label_columns[:1] if wants_labels(expected) else []
    for column in wanted:
        if not any(table.matching(column) for table in [*views, *others]):
            others += [] if (table := listing.table_with(column)) is None else [table]
    dropped = roles.drop_columns([*views, *others], options)
    guides = [*others, *(x for x in views if roles.label_columns(x, options, expected))]
    views = shapes.oriented(views, next(iter(guides), None), options, expected)
    dropped |= roles.drop_columns([table for table in views if table.transposed], options)
    if not expected:
        tables = [*views, *others]
        roles.require_columns("drop", [x for x in options.drop if x not in dropped], tables)
        roles.require_columns("text", options.text, tables)
        roles.require_columns("groups", [options.groups] if options.groups else [], tables)
    return label_table, views, [table for table in others if table is not label_table]


def _refuse_samples_as_headers(tables: Sequence[Table], options: TableOptions) -> None:
    """One table's `header` would cut the first samples off another."""
    if not isinstance(options.header, int):
        return
    for table, other in permutations(tables, 2):
        if table.key and table.key in other.ids and table.key != other.key:
            raise UserError(
                f"{table.file}: Line {options.header} holds the sample {table.key!r}, and is no "
                "header. views.header applies to every table, so give it only to the table that "
                f"needs it: --set 'views.tables={{{other.name}: {{header: {options.header}}}}}'."
            )


def _with_features(
    views: Sequence[Table],
    found: tuple[Table, list[int]] | None,
    labels: Labels | None,
    listing: Listing,
) -> list[Table]:
    """The tables that still have features once ids, labels and scores are left out."""
    options, expected, kept = listing.options, listing.expected, []
    for table in views:
        roles.leave_out_bookkeeping(table, options, expected)
        is_known = options.views or len(views) == 1 or (expected and expected.view(table.name))
        if not is_known and roles.holds_scores(table, labels or expected):
            listing.left_out[table.file] = "it holds labels or scores"
            continue
        if found and not expected and table is not found[0]:
            roles.leave_out_labels(table, *found)
        if table.free():
            kept.append(table)
        elif table is views[-1] and not kept and not listing.image_folders:
            raise UserError(f"{table.file}: It has no column besides the ids and the labels.")
        elif not any(table.taken.values()) and len(table.taken) == 1:
            listing.left_out[table.file] = "it has only ids"
    return kept


def _image_folders(tables: Sequence[Table], listing: Listing) -> list[ImageFolder]:
    """The sub-folders that are views, and not, say, the figures of a report."""
    keyed, found = [table for table in tables if table.key is not None], []
    known = list(dict.fromkeys(item for table in keyed for item in table.ids))
    for name, path in listing.image_folders.items():
        folder = ImageFolder(path, name, known)
        is_wanted = listing.options.views or listing.expected
        if tables and not keyed and is_wanted:
            raise UserError(f"{folder.file} cannot join tables that have no ids. Set views.id.")
        if is_wanted or not tables or 2 * folder.shared >= max(1, min(len(folder), len(known))):
            found.append(folder)
        else:
            listing.left_out[folder.file] = f"names such as {folder.paths[0].name!r} are no ids"
    return found


def _views_in(table: Table, row_of: Mapping[str, int], listing: Listing) -> Iterator[View]:
    rows = np.array([row_of[item] for item in table.ids], np.int64)
    columns_of = _split(table, listing) or {_view_name(table, listing): table.free()}
    for name, columns in columns_of.items():
        model = listing.expected.view(name) if listing.expected else None
        with about(table.file):
            text = text_columns(table, columns, listing.options, model)
            yield to_view(name, table, columns, rows, text)
    table.numbers, table.texts = None, {0: table.ids}  # The next table needs the memory.


def _split(table: Table, listing: Listing) -> dict[str, list[int]]:
    """The columns of each view, if `views.views` divides this table."""
    mapping, views = listing.options.views, {}
    if not listing.splits_a_table or not isinstance(mapping, dict):
        return {}
    for name, patterns in mapping.items():
        if name in listing.image_folders:
            continue
        if patterns in ([table.name], [table.file]) and not table.matching(patterns[0]):
            patterns = ["*"]
        elif not listing.expected:
            roles.require_columns("views", patterns, [table])
        columns = dict.fromkeys(at for pattern in patterns for at in table.matching(pattern))
        if free := [at for at in columns if at not in table.taken]:
            views[name] = free
        elif not listing.expected:
            raise UserError(f"views.views: {name!r} has only ids, labels or dropped columns.")
    if views:
        table.take(set(table.free()).difference(*views.values()), NOT_CHOSEN)
    return views


def _view_name(table: Table, listing: Listing) -> str:
    """As new rows, one file may have any name if its columns tell which view it is."""
    expected = listing.expected
    if not expected or not listing.is_one_file or expected.view(table.name):
        return table.name
    share = {
        view.name: np.mean([name.casefold() in table.folded for name in view.columns])
        if view.columns
        else view.features == len(table.free())
        for view in expected.views
    }
    best = [name for name in share if share[name] == max(share.values())]
    return best[0] if len(best) == 1 else table.name


def _spread(labels: Labels, table: Table, row_of: Mapping[str, int]) -> Labels:
    """The labels with a row for every sample."""
    rows = np.array([row_of[item] for item in table.ids], np.int64)
    shape = (len(row_of), len(labels.names))
    values, known = np.zeros(shape, labels.values.dtype), np.zeros(shape, bool)
    values[rows], known[rows] = labels.values, labels.known
    return replace(labels, values=values, known=known)


def _decisions(
    tables: Sequence[Table],
    found: tuple[Table, list[int]] | None,
    listing: Listing,
    codes: Sequence[str],
) -> Decisions:
    left_out = dict(listing.left_out)
    for table in tables:
        names = defaultdict(list)
        for at, reason in sorted(table.taken.items()):
            names[reason].append(table.columns[at])
        left_out |= {f"{some(names[x])} of {table.file}": x for x in names if x}
    for what, reason in left_out.items():
        if reason not in (roles.DROPPED, roles.ROW_NAMES, NOT_CHOSEN, PAPERS):
            log.warning(f"Left out: {what} ({reason}).")
    ids = {table.file: set(table.ids) for table in tables}
    return Decisions(
        parts=[Part(x.file, len(x.ids), x.key, x.transposed, x.has_header) for x in tables],
        labels=found and f"{some(found[0].columns[at] for at in found[1])} of {found[0].file}",
        groups=listing.options.groups,
        left_out=left_out,
        shared_ids=[(a, b, len(ids[a] & ids[b])) for a, b in combinations(ids, 2)],
        codes=codes,
    )
