"""What `mvp impute` prints."""

from collections.abc import Iterator, Mapping

import numpy as np

from mvplatform.cli.console import new_console, new_table
from mvplatform.data.dataset import Dataset
from mvplatform.data.messages import some
from mvplatform.imputation.recovery import Recovery

_TITLES = {"r2": "R²", "r2_by_column": "mean R² of a column", "accuracy": "accuracy of texts"}
_LITTLE = 0.1


def show(
    data: Dataset,
    filled: Dataset,
    cells: Mapping[int, np.ndarray],
    of_views: list[Recovery],
    of_cells: list[Recovery],
) -> None:
    lines = []
    for at, blanks in cells.items():
        name, added = data.views[at].name, len(filled.views[at].rows) - len(data.views[at].rows)
        lines.append((name, f"{added:,} rows", of_views[at].rows, of_views[at].scores()))
        if len(blanks):
            lines.append((name, f"{len(blanks):,} cells", of_cells[at].rows, of_cells[at].scores()))
    keys = [key for key in _TITLES if any(key in scores for *_, scores in lines)]
    table = new_table(["view", "filled in", "held-out rows", *map(_TITLES.__getitem__, keys)])
    for name, count, tested, scores in lines:
        figures = (f"{scores[key]:.3f}" if key in scores else "" for key in keys)
        table.add_row(name, count, f"{tested:,}", *figures)
    console = new_console()
    console.print(
        "Recovery of known values, hidden in rows that the fit did not see:", table, sep="\n"
    )
    for line in _remarks(data, filled, of_views):
        console.print(line, soft_wrap=True)


def _remarks(data: Dataset, filled: Dataset, recoveries: list[Recovery]) -> Iterator[str]:
    for before, after, recovery in zip(data.views, filled.views, recoveries, strict=True):
        name, scores = repr(before.name), recovery.scores()
        if before.kind != "numbers":
            yield f"{name} holds {before.kind}, so it was neither used nor written."
            continue
        if len(after.rows) > len(before.rows) and not scores:
            yield f"Too few rows have {name} and another view to tell how good its filled rows are."
        elif len(after.rows) > len(before.rows) and scores.get("r2", 1) < _LITTLE:
            yield f"The filled rows of {name} are little better than its columns' means."
        blank = np.full(before.features, len(after.rows) < len(data))
        if after is not before:
            blank = np.isnan(after.values).any(0)
        if names := some(before.columns[at] if before.columns else at for at in blank.nonzero()[0]):
            yield f"In {name}, columns that are empty or hold many texts stay unfilled: {names}."
