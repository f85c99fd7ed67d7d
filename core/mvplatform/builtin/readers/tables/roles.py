"""Which columns are labels and groups, and which must not be features."""

import re
from collections.abc import Sequence

import numpy as np

from mvplatform import Labels, Schema, UserError, choices
from mvplatform.builtin.readers.options import NONE, TableOptions
from mvplatform.builtin.readers.tables.header import is_id_like
from mvplatform.builtin.readers.tables.keys import (
    SUMMARY,
    could_be_ids,
    counts_rows,
    holds_names,
    rises,
)
from mvplatform.builtin.readers.tables.table import Table, model_columns
from mvplatform.data import log, some, wants_labels

DROPPED, ROW_NAMES = "views.drop", "row names"
_SUBJECT = re.compile(
    r"(patient|subject|participant|donor|mouse|animal|person|user)([\W_]?(id|no|number))?", re.I
)


def drop_columns(tables: Sequence[Table], options: TableOptions) -> set[str]:
    """Leave out what `views.drop` names, and return the patterns that fit a column."""
    fitting = set()
    for table in tables:
        for pattern in options.drop:
            if names := {table.columns[at] for at in table.matching(pattern)}:
                table.take((at for at, x in enumerate(table.columns) if x in names), DROPPED)
                fitting.add(pattern)
    return fitting


def require_columns(setting: str, patterns: Sequence[str], tables: Sequence[Table]) -> None:
    for pattern in (x for x in patterns if not any(table.matching(x) for table in tables)):
        names = list(dict.fromkeys(name for table in tables for name in table.columns if name))
        near = choices(pattern, names)
        if len(names) > 40:
            near = f"{near.partition('Choices')[0]}There are {some(names)}."
        raise UserError(f"views.{setting}: no table has a column {pattern!r}. {near}")


def take_groups(tables: Sequence[Table], name: str | None) -> dict[str, str]:
    """The group of each id."""
    held = {x: [at] for x in tables if name and (at := x.position(name)) is not None}
    if not held:
        return {}
    merged = _merged(held)
    return {item: _folded(cell) for item, cell in zip(merged.ids, merged.text(0), strict=True)}


def take_labels(
    label_table: Table | None, others: Sequence[Table], options: TableOptions, model: Schema | None
) -> tuple[Table, list[int]] | None:
    """The table that holds the labels, and their columns in it."""
    if label_table is not None and not options.label_columns:
        leave_out_bookkeeping(label_table, options, None)
        if named := label_columns(label_table, options, None):
            label_table.take(set(label_table.free()) - set(named), "beside the labels")
        if not label_table.free():
            raise UserError(f"{label_table.file}: It has no column besides the ids.")
        return label_table, label_table.free()
    tables = [*([] if label_table is None else [label_table]), *others]
    held = {x: columns for x in tables if (columns := label_columns(x, options, model))}
    if not held and options.label_columns and options.labels != NONE and wants_labels(model):
        require_columns("label_columns", options.label_columns, tables)
        raise UserError(f"No table has all of the label columns {some(options.label_columns)}.")
    if len(held) > 1 and label_table not in held and wants_labels(model):
        merged = _merged(held)  # Each table may lack some samples.
        return merged, merged.free()
    for table, columns in held.items():
        table.take(columns, "the labels" if label_table in held and table != label_table else "")
    return next(iter(held.items()), None)


def label_columns(table: Table, options: TableOptions, model: Schema | None) -> list[int]:
    """The columns that the settings or the file call labels, if this table has them all."""
    if options.label_columns:
        found = [table.matching(name) for name in options.label_columns]
        columns = list(dict.fromkeys(at for x in found for at in x)) if all(found) else []
    else:
        declared = sorted(at for at, role in table.declared.items() if role == "labels")
        named = [table.folded[name] for name in ("label", "labels") if name in table.folded]
        columns = [at for at in declared or named[:1] if at not in table.taken]
    features = model_columns(model)
    return [at for at in columns if table.columns[at].casefold() not in features]


def _merged(held: dict[Table, list[int]]) -> Table:
    """One table of these columns, which the tables that have them must agree on."""
    first, columns = next(iter(held.items()))
    names = [first.columns[at] for at in columns]
    cells: dict[str, dict[str, str]] = {name.casefold(): {} for name in names}
    for table, columns in held.items():
        table.take(columns)
        for at in columns:
            known = cells.get(table.columns[at].casefold(), {})
            for item, cell, plain in zip(table.ids, table.text(at), _plain(table, at), strict=True):
                if plain and _folded(known.setdefault(item, cell)) != plain:
                    raise UserError(
                        f"{table.file}: Column {table.columns[at]!r} of id {item!r} is {cell!r}, "
                        f"but {known[item]!r} in another table. Correct it, or remove it from one."
                    )
    ids = list(dict.fromkeys(item for table in held for item in table.ids))
    texts = {at: [cells[name.casefold()].get(x, "") for x in ids] for at, name in enumerate(names)}
    file = " and ".join(table.file for table in held)
    return Table(names, texts, None, first.spelling, file=file, ids=ids)


def _folded(cell: str) -> str:
    return cell.casefold().removesuffix(".0")


def _plain(table: Table, at: int) -> list[str]:
    return ["" if table.spelling.is_blank(cell) else _folded(cell) for cell in table.text(at)]


def leave_out_bookkeeping(table: Table, options: TableOptions, model: Schema | None) -> None:
    """Leave out row counters, further ids and empty columns, unless they are known features."""
    wanted = [*options.text, *(source for _, source in options.named_views())]
    features = model_columns(model) | {name.casefold() for name in wanted}
    # A model that knows no names tells by its width whether the first column is a feature.
    view = model.view(table.name) if model else None
    fits = bool(view and not view.columns and view.features == len(table.free()))
    for at in table.free():
        name = table.columns[at]
        is_last = not table.has_header and not fits and at == len(table.columns) - 1
        if (not name or is_last) and not any(table.text(at)):
            table.take([at])
        elif not name and not any(table.columns[1:at]) and could_be_ids(table, at):
            table.take([at], ROW_NAMES)
        elif not name and not at and len(table.columns) > 2 and "".join(table.text(0)).isdigit():
            table.take([at], "row numbers that repeat")  # As `pd.concat` leaves them.
        elif not name:
            raise UserError(
                f"{table.file}: A column holds {some(filter(None, table.text(at)), 3)} but has no "
                "name. If the header is on another line, give it with --set views.header=LINE. "
                "Else name the column, or leave it out with --set 'views.drop=[\"\"]'."
            )
        elif name.casefold() in features or fits:
            continue
        elif table.transposed and at == len(table.columns) - 1 and SUMMARY.fullmatch(name):
            table.take([at], "it sums the other rows up")
        elif _is_id(table, at, options):
            table.take([at] if len(table.free()) > 1 else [], "an id")


def _is_id(table: Table, at: int, options: TableOptions) -> bool:
    if is_id_like(table.columns[at]):
        return len(table) > 2 and could_be_ids(table, at)
    if at > 0:  # The last cell rules out nearly all columns of a wide table.
        is_likely = len(table) and table.cell(at, -1) in (str(len(table) - 1), str(len(table)))
        return bool(is_likely) and counts_rows(table, at) and rises(table, at)
    return counts_rows(table, 0) or (
        options.id == NONE and len(table) > 9 and holds_names(table, 0)
    )


def warn_of_subjects(tables: Sequence[Table]) -> None:
    """Point to `views.groups` where a column seems to say whose rows these are."""
    for table in tables:
        for at in (at for at in table.free() if _SUBJECT.fullmatch(table.columns[at])):
            cells = list(filter(None, _plain(table, at)))
            if 2 < len(set(cells)) < len(cells):
                name = table.columns[at]
                log.warning(
                    f"{table.file}: several rows have the same {name!r}, and scores are too good "
                    f"if a split parts them. --set 'views.groups={name}' keeps them together."
                )
                return


def leave_out_labels(table: Table, source: Table, columns: Sequence[int]) -> None:
    """Leave out the columns of a view that repeat a label column under its name."""
    row_of = {item: row for row, item in enumerate(source.ids)}
    rows = [(row, row_of[item]) for row, item in enumerate(table.ids) if item in row_of]
    for column in columns if table.has_header else ():
        if (at := table.position(source.columns[column])) is None:
            continue
        mine, theirs = _plain(table, at), _plain(source, column)
        pairs = [(mine[a], theirs[b]) for a, b in rows if mine[a] and theirs[b]]
        same = [a == b for a, b in pairs if (a, b) != ("0", "0")]
        is_recoded = len(columns) == 1 and len(set(mine)) <= len(set(theirs)) + 1
        if (same and 10 * sum(same) >= 9 * len(same)) or (is_recoded and table.columns[at] != "0"):
            table.take([at], "the labels")


def holds_scores(table: Table, labels: Labels | Schema | None) -> bool:
    """Whether the table has the columns that `mvp predict` writes, and no others."""
    names = {table.columns[at]: at for at in table.free()}
    if names.keys() == {"cluster"}:
        return True
    kind: str | None
    if isinstance(labels, Labels):
        kind, wanted = labels.kind, labels.names
    else:
        kind, wanted = (labels.label_kind, labels.label_names) if labels else (None, ())
    if not table.has_header or not wanted or names.keys() != set(wanted):
        return False
    columns = [table.values(at) for at in names.values()]
    if any(column is None for column in columns):
        return False
    scores = np.array(columns, float)
    if all(map(str.isdigit, names)):  # Numbered features have such names too.
        return kind == "classes" and np.allclose(scores.sum(0), 1, atol=0.01)
    return kind == "numbers" or not (np.abs(scores - 0.5) > 0.5).any()
