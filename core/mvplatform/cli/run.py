"""`mvp run`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from mvplatform.cli.options import device_option, recipe_options
from mvplatform.registry import installed
from mvplatform.startup import importing


@click.command()
@recipe_options
@device_option
@click.option("--jobs", type=click.IntRange(1), help="The number of seeds to run at the same time.")
@click.option("--ray", metavar="ADDRESS", help="Run the seeds on this Ray cluster.")
@click.option("--out", type=Path, help="The result folder.  [default: runs/RECIPE-IDENTITY]")
@click.option(
    "--refit/--no-refit",
    default=None,
    help="Also fit on all rows, and save that as OUT/model. The auto recipes do by default.",
)
@click.option(
    "--keep-results",
    is_flag=True,
    help="Reuse finished seeds even if the code has changed since they ran.",
)
@click.option(
    "--log-model/--no-log-model",
    default=None,
    help="Send models to MLflow. By default only a single run does, and only to a local store.",
)
@click.option(
    "--export-folds",
    type=Path,
    metavar="FILE.mat",
    help="Write the splits and masks to this file, and train nothing.",
)
@click.option("--force", is_flag=True, help="Let --export-folds overwrite any file.")
def run(
    device: str,
    jobs: int | None,
    ray: str | None,
    out: Path | None,
    refit: bool | None,
    keep_results: bool,
    log_model: bool | None,
    export_folds: Path | None,
    force: bool,
    **recipe: Any,
) -> None:
    """Run a recipe file, or a shipped recipe by name.

    A recipe with a `grid` runs as a study. To resume an interrupted run, repeat the command.
    """
    from mvplatform.tracking.tracker import Tracker

    if force and not export_folds:
        raise click.UsageError("--force is for --export-folds. A result folder is never replaced.")
    if export_folds:
        from mvplatform.evaluation.export import export
        from mvplatform.recipe.recipe import compose

        count = export(compose(**recipe), export_folds, force)
        click.echo(f"Wrote {count} folds to {export_folds}.")
        return
    with closing(Tracker()) as tracker:
        with importing():
            from mvplatform.cli import report
            from mvplatform.cli.progress import ProgressBars
            from mvplatform.execution.runner import Runner
            from mvplatform.execution.state import Options
            from mvplatform.recipe.recipe import compose

        with ProgressBars() as progress:
            options = Options(out, device, jobs, ray, refit, log_model, keep_results)
            runner = Runner(compose(**recipe), installed(), options, progress)
            runner.run(tracker)
    report.show(runner)
