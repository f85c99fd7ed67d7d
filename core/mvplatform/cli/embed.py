"""`mvp embed`."""

from pathlib import Path

import click

from mvplatform.cli.options import device_option, force_option, offline_option, reading_option


@click.command()
@click.argument("model", type=Path)
@click.argument("data")
@click.option("--out", type=Path, required=True, metavar="FILE.csv", help="The table to write.")
@force_option
@reading_option
@device_option
@offline_option
def embed(
    model: Path, data: str, out: Path, force: bool, overrides: tuple[str, ...], device: str
) -> None:
    """Write a saved model's representation of each row.

    The representation has the same width for every row, whichever views that row has.
    MODEL is a run's result folder, the folder of one of its seeds, or a saved model's folder.
    """
    from mvplatform.cli.predict import model_files, open_model
    from mvplatform.records.csv_text import scores_csv
    from mvplatform.records.outputs import Writer

    trained = open_model(model, device)
    rows = trained.read(data, overrides)
    columns = {f"z{at}": column for at, column in enumerate(trained.embed_rows(rows).T)}
    Writer("embed", [data, *model_files(model)], force).write(out, scores_csv(rows.ids, columns))
    click.echo(f"Embedded {len(rows):,} rows in {len(columns):,} dimensions: {out}")
