"""`mvp score`."""

import json
import math
from pathlib import Path

import click

from mvplatform.cli.options import device_option, offline_option, set_option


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
@set_option
@device_option
@offline_option
def score(
    model: Path, data: str, as_json: bool, extra: tuple[str, ...], set: tuple[str, ...], device: str
) -> None:
    """Measure a saved model on labelled data.

    MODEL is a result folder, a seed's folder or a model's. Views, columns, classes and labels are
    matched by name.
    """
    from mvplatform.cli.predict import open_model
    from mvplatform.evaluation.intervals import intervals

    trained = open_model(model, device)
    metrics = trained.metrics(extra)
    rows, scores = trained.predict_labelled(data, set)
    values = trained.rules.measure(metrics, scores, rows.labels)
    ranges = intervals(trained.rules, metrics, scores, rows.labels, rows.groups)
    if as_json:
        defined = {name: x if math.isfinite(x) else None for name, x in values.items()}
        spans = {name: ranges.get(name) for name in values}
        click.echo(json.dumps({"rows": len(rows), "metrics": defined, "intervals": spans}))
    else:
        from mvplatform.cli.report import show_scores

        show_scores(f"{model} on {data}: {len(rows):,} labelled rows", values, ranges)
