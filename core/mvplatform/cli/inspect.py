"""`mvp inspect`."""

import json

import click

from mvplatform.cli.options import offline_option, reading_option


@click.command()
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@reading_option
@offline_option
def inspect(data: str, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show what a file, folder or named data set holds, as it will be read."""
    from mvplatform.cli.data_report import report
    from mvplatform.data.summary import summarise
    from mvplatform.recipe.sources import open_source

    summary = summarise(open_source(data, overrides).load())
    click.echo(json.dumps(summary) if as_json else report(summary))
