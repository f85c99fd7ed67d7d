"""The column that joins the tables, and the order of the joined rows."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

import numpy as np

from mvplatform import Schema, UserError
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables.cells import as_number, essence, mostly
from mvplatform.builtin.readers.tables.header import is_id_like
from mvplatform.builtin.readers.tables.shapes import refuse_long
from mvplatform.builtin.readers.tables.table import Table, model_columns
from mvplatform.data import about, log, natural, repeated, some

SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NAME = re.compile(r"\S{0,60}( \S{1,30}){0,2}")
"""Short enough for an id, unlike a sentence."""
_FEWEST_ROWS = 10
"""In a shorter table, a feature may well count from 1."""
_MOST_CANDIDATES = 50


def give_ids(tables: Sequence[Table], options: TableOptions, expected: Schema | None) -> None:
    """Set each table's ids, and remove its empty rows."""
    keys = {} if options.id == NONE else _keys(tables, options, expected)
    if options.id == NONE and len(tables) > 1:
        _refuse_other_orders(tables, model_columns(expected))
    for table, at in keys.items():  # A table of names alone does not show that it has no header.
        name, others = table.columns[at], (x.text(keys[x]) for x in keys if x is not table)
        is_doubtful = table.has_header and not options.header and name and not is_id_like(name)
        if is_doubtful and name not in table.text(at) and any(name in ids for ids in others):
            table.restore_first_row()
    for table in tables:
        with about(table.file):
            table.ids = list(map(str, range(len(table))))
            if table in keys:
                _take_ids(table, keys[table])
            if len(tables) == 1 and not (table.key or options.id or options.groups or expected):
                refuse_long(table, table.free())
    if not keys and len(set(map(len, tables))) > 1:
        lengths = ", ".join(f"{len(table)} in {table.file}" for table in tables)
        raise UserError(
            f"Rows cannot pair by position, as their numbers differ: {lengths}. Name the tables "
            "that belong together with --set 'views.views=[NAME,NAME]'. If they have no header, "
            "--set views.header=none."
        )


def could_be_ids(table: Table, at: int, share: float = 1) -> bool:
    """Whether the cells are names or whole numbers, and this share of them is different."""
    cells, values = list(filter(None, table.text(at))), table.values(at)
    whole = values is None or not (np.nan_to_num(values, posinf=0.5, neginf=0.5) % 1).any()
    return whole and 2 * len(cells) > len(table) and len(set(cells)) >= share * len(cells)


def counts_rows(table: Table, at: int, starts: Container[int] | None = (0, 1)) -> bool:
    """Whether the column numbers the rows, from one of these numbers or, for None, from any."""
    values = table.values(at)
    if values is None or len(values) < (_FEWEST_ROWS if table.columns[at] else 1):
        return False
    values = np.sort(values)
    return (starts is None or values[0] in starts) and bool((values[1:] == values[:-1] + 1).all())


def rises(table: Table, at: int) -> bool:
    """Whether it holds whole numbers that rise in every row, as a filtered counter does."""
    values = table.values(at)
    if values is None or len(values) < _FEWEST_ROWS or not could_be_ids(table, at):
        return False
    return bool((values[1:] > values[:-1]).all())


def holds_names(table: Table, at: int) -> bool:
    """Whether the column holds short texts that are all different."""
    if not len(table) or table.values(at) is not None or not could_be_ids(table, at):
        return False
    return all(_NAME.fullmatch(x) and not _is_vector(x) for x in table.text(at))


def _is_vector(cell: str) -> bool:
    return " " in cell and all(as_number(x.strip("[],")) is not None for x in cell.split())


def _keys(
    tables: Sequence[Table], options: TableOptions, expected: Schema | None
) -> dict[Table, int]:
    """The position of each table's id column. There is none if a lone table has no ids."""
    names = options.ids or ["id"]
    keys = {table: 0 for table in tables if table.transposed}
    for table in tables:
        for at in (at for at in map(table.position, names) if at is not None):
            keys.setdefault(table, at)
    if not (lacking := [table for table in tables if table not in keys]):
        return keys
    roles = ["label", "labels", options.groups or "label"]
    roles += [x.columns[at] for x in tables for y in options.label_columns for at in x.matching(y)]
    roles += expected.label_names if expected else ()
    if len(tables) == 1 and isinstance(options.views, dict):  # It names features.
        roles += [source for _, source in options.named_views() if source != tables[0].name]
    barred = model_columns(expected) | {name.casefold() for name in roles}
    shared = set.intersection(*(set(table.folded) for table in tables)) - barred - {""}
    shared = {name for name in shared if not name.isdigit()}  # Numbered columns are features.
    if not options.ids or expected or any(table.transposed for table in tables):
        if len(tables) == 1:
            return _lone_key(tables[0], barred, expected)
        if found := _joining_keys(tables, keys, barred, shared):
            return found
    blamed = min(lacking, key=lambda x: sum(x.columns[0].casefold() in y.folded for y in tables))
    header = f"Its header is {some(blamed.columns)}" if blamed.has_header else "It has no header"
    raise UserError(
        f"{blamed.file} has no column {' or '.join(map(repr, names))}, and the tables share "
        f"{some(sorted(shared)) or 'no column'}. {header}. Name the column that joins the tables "
        "with --set views.id=NAME, or with --set 'views.id=[NAME,NAME]' if it has several names; "
        "--set views.id=none pairs rows by position. If the header is misread, give its line with "
        "--set views.header=LINE (or none), or the separator with --set views.sep=CHARACTER. If "
        "the table is no view, name those that are: --set 'views.views=[NAME,NAME]'."
    )


def _joining_keys(
    tables: Sequence[Table], keys: dict[Table, int], barred: set[str], shared: set[str]
) -> dict[Table, int]:
    """The first of these that there is: a shared column, equal ids, or the first columns."""
    lacking = [table for table in tables if table not in keys]
    likely, by_name = set(filter(is_id_like, shared)) or shared, {}
    if len(likely) == 1 and not any(table.transposed for table in tables):
        by_name = {table: table.folded[min(likely)] for table in tables}
        if all(could_be_ids(*key) for key in by_name.items()):
            return by_name
    if found := _columns_of_the_same_ids(tables, keys, barred, shared):
        return found
    firsts = keys | dict.fromkeys(lacking, 0)
    if all(_leads_with_ids(table, barred) for table in lacking):
        return firsts
    if by_name:
        return by_name  # Its duplicates are refused later.
    if not any(table.columns[0] for table in tables):
        _check_row_numbers(tables)
        return firsts
    return firsts if all(_repeats_ids(table, keys) for table in lacking) else {}


def _leads_with_ids(table: Table, barred: set[str]) -> bool:
    if not table.columns[0]:
        return not counts_rows(table, 0)
    return table.columns[0].casefold() not in barred and holds_names(table, 0)


def _columns_of_the_same_ids(
    tables: Sequence[Table], keys: dict[Table, int], barred: set[str], shared: set[str]
) -> dict[Table, int]:
    """A column of each table, such that all hold the same ids.

    Numbers may agree by chance, so they must have one name or be the header of a table.
    """

    def candidates(table: Table, any_numbers: bool) -> list[int]:
        names = {at: table.columns[at].casefold() for at in sorted(table.texts)[:_MOST_CANDIDATES]}
        places = [at for at, name in names.items() if name not in barred and at not in table.taken]
        places = [x for x in places if any_numbers or names[x] in shared or table.values(x) is None]
        places.sort(key=lambda at: not names[at] and table.values(at) is not None)
        return [keys[table]] if table in keys else [x for x in places if could_be_ids(table, x)]

    first = max(tables, key=lambda table: (table.transposed, table in keys))
    others = {x: candidates(x, first.transposed) for x in tables if x is not first}
    for at in candidates(first, False):
        ids, found = set(first.text(at)), {first: at}
        for table, places in others.items():
            for place in (x for x in places if table in keys or mostly(table.text(x), ids)):
                found.setdefault(table, place)
        if len(found) == len(tables):
            return found
    return {}


def _refuse_other_orders(tables: Sequence[Table], barred: set[str]) -> None:
    """Rows must not pair by position where their ids say that the orders differ."""
    shared = set(filter(is_id_like, set.intersection(*(set(x.folded) for x in tables))))
    found = _columns_of_the_same_ids(tables, {}, barred, shared)
    for (one, a), (other, b) in pairwise(found.items()):
        if one.text(a) != other.text(b) and sorted(one.text(a)) == sorted(other.text(b)):
            raise UserError(
                f"{one.file} and {other.file} list the same ids ({some(one.text(a), 2)}) in "
                "different orders. Leave views.id=none out, so that they are joined by id."
            )


def _repeats_ids(table: Table, keys: dict[Table, int]) -> bool:
    """Whether its nameless first column holds just the ids of another table."""
    is_bare = not table.columns[0] and not any(map(is_id_like, table.columns))
    return is_bare and any(set(table.text(0)) == set(x.text(at)) for x, at in keys.items())


def _check_row_numbers(tables: Sequence[Table]) -> None:
    if not all(counts_rows(table, 0) for table in tables):
        return
    from_zero = ["0" in table.text(0) for table in tables]
    if len(set(map(len, tables))) > 1:
        log.warning("The tables differ in length, and are joined by their row numbers.")
    elif len(set(from_zero)) > 1:
        raise UserError(
            f"{tables[from_zero.index(True)].file} numbers its rows from 0, and "
            f"{tables[from_zero.index(False)].file} from 1. If the rows are in the same order, "
            "pair them by position: --set views.id=none."
        )


def _lone_key(table: Table, barred: set[str], expected: Schema | None) -> dict[Table, int]:
    """A column that is named like an id, else a first column of names or of row numbers."""
    free = [at for at in table.free() if table.columns[at].casefold() not in barred]
    likely = [at for at in free if is_id_like(table.columns[at])]
    if not expected:
        named = {at for at in free if table.columns[at]}
        likely += [at for at in _leading_ids(table) if at in free and named - {at}]
    elif table.has_header and model_columns(expected) & table.folded.keys():
        # Else the first column that the model does not know.
        likely += [at for at in _leading_ids(table) if at in free] + free[:1]
    elif not table.columns[0] or all(view.features != len(free) for view in expected.views):
        likely += [0] if 0 in free and len(free) > 1 else []
    exact = [at for at in likely if could_be_ids(table, at)]
    # Ids with a few duplicates are refused later, and so never become a feature.
    nearly = [x for x in likely if is_id_like(table.columns[x]) and could_be_ids(table, x, 0.9)]
    found = exact if expected else exact + nearly
    for at in () if expected else found[:1]:
        name = table.columns[at]
        if name and not is_id_like(name) and rises(table, at) and not counts_rows(table, at, None):
            log.warning(f"{name!r} is read as the id. If it is a feature, --set views.id=none.")
    return {table: found[0]} if found else {}


def _leading_ids(table: Table) -> Iterator[int]:
    """The first named column if it looks like ids, and the nameless one before it."""
    at = next((at for at, name in enumerate(table.columns) if name), 0)
    if not table.columns[0] and table.values(0) is None:
        yield 0
    is_index = table.declared.get(at) == "index"
    if is_index or holds_names(table, at) or counts_rows(table, at, None) or rises(table, at):
        yield at
    if not table.columns[0]:
        yield 0


def _take_ids(table: Table, at: int) -> None:
    table.key, table.ids, table.taken[at] = table.columns[at], table.text(at), ""
    if empty := {row for row, item in enumerate(table.ids) if not item and table.is_empty(row)}:
        table.keep_rows([row for row in range(len(table)) if row not in empty])
    ids, column = table.ids, f"column {table.key!r}" if table.key else "the first column"
    column = "the header" if table.transposed else column
    if "" in ids:
        row = ids.index("")
        place = f"after id {ids[row - 1]!r}" if row else "at the top"
        raise UserError(
            f"The row {place} has values, but nothing in {column}. Give it an id, or remove it."
            + ("" if row else " If the header has two rows, name the second: --set views.header=2.")
        )
    if broken := [item for item in ids if item.count("\n") > 1]:
        raise UserError(f"An id spans several lines, as after an unclosed quote: {some(broken)}.")
    if twice := repeated(ids):
        refuse_long(table, [at, *table.free()])
        groups = f" --set 'views.groups={table.key}'" if table.key else ""
        raise UserError(
            f"{column[0].upper()}{column[1:]} has duplicate ids: {some(twice)}. If these are "
            f"several rows of one subject, pair rows by position: --set views.id=none{groups}."
        )
    if ids and SUMMARY.fullmatch(ids[-1]):
        raise UserError(f"The last row, {ids[-1]!r}, sums the others up. Remove it.")


def joined_ids(tables: Sequence[Table], new_rows: bool) -> list[str]:
    """Every id once. Sorted, so that no table's row order matters; new rows keep theirs."""
    joined = list(dict.fromkeys(item for table in tables for item in table.ids))
    sets = {table.file: set(table.ids) for table in tables if table.ids}
    if any(len(held) < len(joined) for held in sets.values()):
        _refuse_respelt(joined, sets)
        if not new_rows:
            _check_overlap(sets)
    if new_rows:
        return joined
    return sorted(joined, key=int if all(map(_INTEGER.fullmatch, joined)) else natural)


def _refuse_respelt(joined: Sequence[str], sets: dict[str, set[str]]) -> None:
    spellings = defaultdict(list)
    for item in joined:
        spellings[essence(item)].append(item)
    for alike in spellings.values():
        if len(alike) > 1 and all(len(held.intersection(alike)) < 2 for held in sets.values()):
            places = (f"{x!r} in {next(t for t in sets if x in sets[t])}" for x in alike)
            raise UserError(
                f"One id is spelt in different ways: {' and '.join(places)}. Spell it alike or, "
                "if all tables list the same samples in the same order, --set views.id=none."
            )


def _check_overlap(sets: dict[str, set[str]]) -> None:
    """Join the tables one by one, each to those with which it shares the most ids."""
    first, *rest = sorted(sets, key=lambda file: -len(sets[file]))
    reached = set(sets[first])
    while rest:
        rest.remove(file := max(rest, key=lambda x: len(sets[x] & reached) / len(sets[x])))
        shared, own = len(sets[file] & reached), some(sorted(sets[file] - reached), 3)
        examples = f"it has {own}, and {first} has {some(sorted(sets[first] - sets[file]), 3)}"
        if not shared:
            raise UserError(
                f"{file} shares no id with {first}: {examples}. --set views.id=NAME names the "
                "column of ids, --set views.samples=columns takes them from the header, and "
                "--set 'views.views=[NAME,NAME]' names the tables that belong together."
            )
        if 4 * shared < len(sets[file]):
            log.warning(
                f"{file} shares only {shared:,} of its {len(sets[file]):,} ids: {examples}."
            )
        reached |= sets[file]


def id_array(ids: Sequence[str]) -> np.ndarray:
    whole = all(map(_INTEGER.fullmatch, ids))
    return np.array(list(map(int, ids)), np.int64) if whole else np.array(ids, object)
