"""Tables that do not have a row for each sample: those with samples in columns, and long ones."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from mvplatform import Schema, UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.tables.cells import essence, mostly
from mvplatform.builtin.readers.tables.table import Table, model_columns
from mvplatform.data import about, log, narrowest, some

_MOST_LONG_COLUMNS = 6
_FEWEST_LONG_ROWS = 12
_PROBE = 2000
_FEATURE = re.compile(r"(gene|probe|feature|protein|variable)s?([\W_]?(id|name|symbol))?", re.I)
_ANNOTATION = re.compile(r".*[\W_]id|chr|start|end|strand|length|description", re.I)
"""Columns that describe the features, as featureCounts and cBioPortal write them."""
_PARTS = (r"(?i)(?<![a-z])train", r"(?i)(?<![a-z])test")


def oriented(
    views: Sequence[Table], guide: Table | None, options: TableOptions, expected: Schema | None
) -> list[Table]:
    """The tables with their samples in rows. The `guide` holds the labels, and has them so."""
    features = model_columns(expected)
    ids = {essence(x) for at in list(guide.texts)[:2] for x in guide.texts[at]} if guide else set()

    def has_samples_in_columns(table: Table) -> bool:
        across, down = table.columns[1:], table.text(0)
        if features and mostly(map(str.casefold, across), features):
            return False
        if options.samples == "columns":  # Tables of clinical data and labels still run down.
            heads = (other.columns for other in views if other is not table)
            is_metadata = any(table.position(name) is not None for name in options.label_columns)
            return not is_metadata and not any(mostly(down, set(names)) for names in heads)
        if options.samples or not table.has_header:
            return False
        if expected:
            return mostly(map(str.casefold, down), features)
        if len(across) < 3 or not mostly(map(essence, across[:_PROBE]), ids):
            return False
        return table.position("id") in (0, None) and not mostly(map(essence, down[:_PROBE]), ids)

    turned = []
    for table, turns in zip(views, list(map(has_samples_in_columns, views)), strict=True):
        if turns and not options.samples:
            log.warning(f"{table.file} is read with its samples in columns.")
        with about(table.file):
            turned.append(_transposed(table, options) if turns else table)
    upright = [table for table in turned if table.has_header and not table.transposed]
    if not options.views and not expected:
        _refuse_parts(upright)
    if not options.samples and not options.id and not expected:
        _refuse_shared_headers(upright)
    return turned


def _transposed(table: Table, options: TableOptions) -> Table:
    named = [at for at in map(table.position, options.ids) if at is not None]
    key = named[0] if named else 0 if table.has_header else None
    table.take([] if key is None else [key])
    notes = [at for at in table.free() if _ANNOTATION.fullmatch(table.columns[at])]
    if notes and not all(table.columns[at].lower().endswith("id") for at in table.free()):
        table.take(notes)
        log.warning(
            f"Left out: {some(table.columns[x] for x in notes)} of {table.file} (no sample)."
        )
    samples = [at for at in table.free() if table.columns[at] or any(table.text(at))]
    names = list(map(str, range(len(table)))) if key is None else table.text(key)
    rows = [row for row, name in enumerate(names) if name or not table.is_empty(row)]
    parsed = {at: table.values(at) for at in samples if at in table.texts}
    if words := [at for at, values in parsed.items() if values is None]:
        cells = [x for x in table.text(words[0]) if table.spelling.number(x) is None]
        is_annotation = 2 * len(words) < len(samples) and 2 * len(cells) > len(rows)
        if is_annotation or table.numbers is not None:
            name = table.columns[words[0]]
            raise UserError(
                f"Column {name!r} holds text, such as {some(cells, 1)}. If it is no sample, "
                f"--set 'views.drop=[\"{name}\"]'; if that text is a blank, "
                f"--set 'views.blank=[\"{cells[0]}\"]'."
            )
    texts, numbers = {0: [table.columns[at] for at in samples]}, None
    if table.numbers is None:
        texts |= {new: [table.texts[at][row] for at in samples] for new, row in enumerate(rows, 1)}
    elif rows:
        kinds = (narrowest(x[:, None]) for x in parsed.values() if x is not None)
        whole = table.numbers.astype(np.result_type(table.numbers, *kinds), copy=False)
        table.numbers = None
        for at, values in parsed.items():
            whole[:, at] = values
        numbers = whole[np.ix_([0, *rows], samples)].T  # The first row makes room for the ids.
    columns = ["", *(names[row] for row in rows)]
    turned = replace(table, columns=columns, texts=texts, numbers=numbers, taken={}, declared={})
    turned.transposed = True
    return turned


def _refuse_parts(views: Sequence[Table]) -> None:
    """A training part and a test part are no two views, even if their row numbers agree."""
    train, test = ([x for x in views if re.search(part, x.name)] for part in _PARTS)
    for one, other in product(train, test):
        if one is not other and mostly(one.columns, set(other.columns)):
            raise UserError(
                f"{one.file} and {other.file} seem to be parts of one table. Name what to train on "
                f"with --set 'views.views=[{one.name}]', and give the other part to `mvp score`."
            )


def _refuse_shared_headers(views: Sequence[Table]) -> None:
    """Tables that share their header but not their rows most likely have samples in columns."""
    for one, other in combinations(views, 2):
        names = one.columns[1:]
        alike = len(names) > 4 and names[0] != "0" and mostly(names, set(other.columns[1:]))
        by_gene = _FEATURE.fullmatch(one.columns[0])
        apart = one.position("id") in (0, None) and not mostly(one.text(0), set(other.text(0)))
        if alike and (by_gene or apart):
            raise UserError(
                f"{one.file} and {other.file} share their header ({some(names, 3)}). Say which way "
                "the samples run: --set views.samples=columns, or --set views.samples=rows."
            )


def refuse_long(table: Table, columns: Sequence[int]) -> None:
    """Refuse a table with one column of values, whose other columns say whose value each is."""
    if not 3 <= len(columns) <= _MOST_LONG_COLUMNS:
        return
    counts = {at: len(set(table.text(at))) for at in columns}
    numeric = [at for at in columns if table.values(at) is not None]
    named = [at for at in columns if table.columns[at].lower() == "value"]
    is_likely = len(numeric) <= 2 and len(table) >= _FEWEST_LONG_ROWS
    if not numeric or not (named or is_likely):
        return
    value = named[0] if named else max(reversed(numeric), key=counts.__getitem__)
    naming = [at for at in columns if at != value and 1 < counts[at] <= len(table) / 2]
    for axes in [*combinations(naming, 2), *combinations(naming, 3)]:
        is_grid = named or 3 * len(table) >= math.prod(counts[at] for at in axes)
        if is_grid and len(set(zip(*map(table.text, axes), strict=True))) == len(table):
            raise UserError(
                f"It is a long table: each row holds one {table.columns[value]!r} for a "
                f"combination of {some(table.columns[at] for at in axes)}. Save it with a row for "
                "each sample and a column for each feature, as pandas' `pivot` gives. If each row "
                "is a sample, --set views.id=none."
            )
