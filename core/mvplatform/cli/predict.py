"""`mvp predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mvplatform.cli.options import device_option, force_option, offline_option, reading_option
from mvplatform.startup import importing

if TYPE_CHECKING:
    from mvplatform.records.trained import TrainedModel


@click.command()
@click.argument("model", type=Path)
@click.argument("data")
@click.option(
    "--out",
    type=Path,
    required=True,
    metavar="FILE.csv",
    help="The CSV file to write the scores to.",
)
@force_option
@reading_option
@device_option
@offline_option
def predict(
    model: Path, data: str, out: Path, force: bool, overrides: tuple[str, ...], device: str
) -> None:
    """Predict new rows with a saved model.

    MODEL is a run's result folder, the folder of one of its seeds, or a saved model's folder.
    DATA is a file or a folder, whose views and columns are matched to the model's by name.
    """
    from mvplatform.records.outputs import Writer

    trained = open_model(model, device)
    rows = trained.read(data, overrides)
    table = trained.table(rows.ids, trained.pipeline.predict(rows))
    Writer("predict", [data, *model_files(model)], force).write(out, table)
    click.echo(f"Scored {len(rows):,} rows: {out}")


def model_files(model: Path) -> list[Path]:
    return [*model.rglob("model.json"), *model.rglob("*.safetensors")]


def open_model(model: Path, device: str) -> "TrainedModel":
    with importing():
        from mvplatform.records.trained import load

    trained = load(model, device)
    if trained.corrupted:
        click.echo(
            f"Warning: this model was trained on corrupted data ({', '.join(trained.corrupted)}). "
            "For real use, train with --no-corruptors or --refit.",
            err=True,
        )
    return trained
