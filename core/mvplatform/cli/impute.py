"""`mvp impute`."""

import json
from pathlib import Path

import click

from mvplatform.cli.options import force_option, offline_option, reading_option


@click.command()
@click.argument("data")
@click.option("--out", type=Path, required=True, metavar="FOLDER", help="The folder to write to.")
@reading_option
@force_option
@offline_option
def impute(data: str, out: Path, overrides: tuple[str, ...], force: bool) -> None:
    """Fill in missing views and blank cells, and measure how well that works.

    It writes a table for each view with every sample, and lists what it filled in. Observed values
    are never changed, and labels are not used.
    """
    from mvplatform.cli.impute_report import show
    from mvplatform.imputation import tables
    from mvplatform.imputation.imputer import Imputer
    from mvplatform.imputation.recovery import cross_validated
    from mvplatform.recipe.sources import open_source
    from mvplatform.records.outputs import Writer

    source = open_source(data, overrides)
    rows = source.load()
    if codes := rows.decisions and rows.decisions.codes:
        # As text, a postcode keeps its zeros, and a blank gets one of its column's own values.
        text = [*source.settings.model_dump()["text"], *codes]
        rows = open_source(data, [*overrides, f"views.text={json.dumps(text)}"]).load()
    views, marks = Writer("impute", [data], force, is_data=True), Writer("impute", [data], force)
    paths = tables.paths(rows, out)
    for path in [*paths.values(), out / tables.ROWS, out / tables.CELLS]:
        views.check(path)
    filled = Imputer(rows).fill(rows)
    cells = {at: tables.filled_cells(rows.views[at], filled.views[at]) for at in paths}
    recovery = cross_validated(rows, [at for at, found in cells.items() if len(found)])
    for at, path in paths.items():
        views.write(path, tables.view_csv(rows.ids, rows.views[at], filled.views[at]))
    marks.write(out / tables.ROWS, tables.rows_marked(rows, filled, [*paths]))
    marks.write(out / tables.CELLS, tables.cells_marked(rows, cells))
    show(rows, filled, cells, *recovery)
    click.echo(f"Wrote a table of {len(rows):,} samples for each view to {out}.")
    click.echo(f"{tables.ROWS} and {tables.CELLS} in that folder list what was filled in.")
