"""`mvp score`."""

import json
import math
from pathlib import Path

import click

from mvplatform.cli.options import device_option, offline_option, reading_option


@click.command()
@click.argument("model", type=Path)
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@click.option(
    "--metric",
    "extra",
    multiple=True,
    metavar="NAME",
    help="Report this metric too. The option may be repeated.",
)
@reading_option
@device_option
@offline_option
def score(
    model: Path,
    data: str,
    as_json: bool,
    extra: tuple[str, ...],
    overrides: tuple[str, ...],
    device: str,
) -> None:
    """Measure a saved model on labelled data.

    MODEL is a run's result folder, the folder of one of its seeds, or a saved model's folder.
    The views, columns, classes and labels of DATA are matched to the model's by name.
    """
    from mvplatform.cli.predict import open_model
    from mvplatform.evaluation.intervals import intervals

    trained = open_model(model, device)
    metrics = trained.metrics(extra)
    rows, scores = trained.predict_labelled(data, overrides)
    values = trained.rules.measure(metrics, scores, rows.labels)
    ranges = intervals(trained.rules, metrics, scores, rows.labels, rows.groups)
    if as_json:
        defined = {name: x if math.isfinite(x) else None for name, x in values.items()}
        spans = {name: ranges.get(name) for name in values}
        click.echo(json.dumps({"rows": len(rows), "metrics": defined, "intervals": spans}))
    else:
        from mvplatform.cli.report import show_scores

        show_scores(f"{model} on {data}: {len(rows):,} labelled rows", values, ranges)
