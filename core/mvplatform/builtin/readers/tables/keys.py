"""The column that joins the tables, and the order of the joined rows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from mvplatform import Schema, UserError
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables.table import TableFile
from mvplatform.data import find, natural, repeated, some

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def find_key(
    files: Sequence[TableFile], options: TableOptions, expected: Schema | None
) -> str | None:
    """`id`, else the one column that all tables share. None pairs rows by position."""
    if options.id == NONE:
        return None
    key = options.id or "id"
    lacking = [file for file in files if find(key, file.columns) is None]
    if not lacking:
        return key
    shared = set.intersection(*({name.casefold() for name in file.columns} for file in files))
    if expected and any(view.columns for view in expected.views):
        shared -= {name.casefold() for view in expected.views for name in view.columns or ()}
        shared -= {name.casefold() for name in [*expected.label_names, *options.label_columns]}
    elif len(files) == 1:
        shared &= {""}
    shared = shared if shared == {""} else shared - {""}
    if len(shared) == 1 and options.header != NONE and (options.id is None or expected):
        return shared.pop()
    named = options.header is not None or not _are_numbers(files[0].columns)
    if len(files) == 1 and (options.id is None or expected) and named:
        return None
    raise UserError(
        f"{lacking[0].path.name} has no column {key!r}, and the tables share "
        f"{some(sorted(shared)) or 'no column'}. Its header is {some(lacking[0].columns)}. "
        "Name the column that joins the tables with --set views.id=NAME (none pairs rows by "
        "position). If that header is wrong, give its line with --set views.header=LINE (or none), "
        "or the separator with --set views.sep=CHARACTER."
    )


def _are_numbers(header: Sequence[str]) -> bool:
    counted = list(header) == list(map(str, range(len(header))))
    return not counted and any(re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", x) for x in header[:1])


def check_ids(ids: Sequence[str], key: str) -> None:
    if "" in ids:
        row = ids.index("")
        place = f"after id {ids[row - 1]!r}" if row else "at the top"
        raise UserError(f"The row {place} has values, but nothing in column {key!r}.")
    if twice := repeated(ids):
        raise UserError(f"Column {key!r} has duplicate ids: {some(twice)}.")
    if ids and ids[-1].casefold().rstrip(":") in _SUMMARIES:
        raise UserError(f"The last row, {ids[-1]!r}, sums the others up. Remove it.")


def joined_ids(ids: Mapping[str, Sequence[str]], new_rows: bool) -> list[str]:
    """Every id once. Sorted, so that no table's row order matters; new rows keep theirs."""
    joined = list(dict.fromkeys(item for listed in ids.values() for item in listed))
    sets = {name: set(listed) for name, listed in ids.items() if listed}
    if any(len(held) < len(joined) for held in sets.values()):
        _refuse_respelt(joined, sets)
    for name, held in sets.items() if len(sets) > 1 and not new_rows else ():
        others = [other for other in sets if other != name]
        if all(held.isdisjoint(sets[other]) for other in others):
            raise UserError(
                f"{name} shares no id with the other tables: it has {some(ids[name], 3)}, and "
                f"{others[0]} has {some(ids[others[0]], 3)}."
            )
    if new_rows:
        return joined
    return sorted(joined, key=int if _are_integers(joined) else natural)


def _refuse_respelt(joined: Sequence[str], sets: Mapping[str, set[str]]) -> None:
    """A spreadsheet turns 007 into 7, which would split one sample into two."""
    spellings = defaultdict(list)
    for item in joined:
        spellings[re.sub(r"^0+(?=\d)|[.,]0+$", "", item.casefold())].append(item)
    for alike in spellings.values():
        if len(alike) > 1 and all(len(held.intersection(alike)) < 2 for held in sets.values()):
            places = (f"{x!r} in {next(t for t in sets if x in sets[t])}" for x in alike)
            raise UserError(f"One id is spelt in different ways: {' and '.join(places)}.")


def _are_integers(ids: Sequence[str]) -> bool:
    return all(map(re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch, ids))


def id_array(ids: Sequence[str]) -> np.ndarray:
    return np.array(list(map(int, ids)), np.int64) if _are_integers(ids) else np.array(ids, object)
