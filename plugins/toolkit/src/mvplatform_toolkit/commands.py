"""The commands. Each imports its work only when it runs, so that `mvp --help` stays quick."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from mvplatform import UserError, device_option, force_option, recipe_options

_FORMAT_OF_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex"}
_PICTURES = ("png", "pdf")
_metrics_option = click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="A metric, `seconds` or `parameters`; may be repeated. The first ranks the methods.",
)
_validation_option = click.option(
    "--validation", is_flag=True, help="Use the scores of the validation rows, not the test rows."
)


@click.command()
@click.argument("folders", nargs=-1, type=Path)
@click.option("--experiment", "experiments", multiple=True, help="Read this MLflow experiment.")
@_metrics_option
@_validation_option
@click.option("--against", metavar="METHOD", help="Test against this method, not the best.")
@click.option("--pivot", is_flag=True, help="A row a condition and a column a method.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", *_FORMAT_OF_SUFFIX.values()]),
    help="By default, what the suffix of --out says, or terminal.",
)
@click.option("--digits", type=click.IntRange(0, 12), default=3, show_default=True)
@click.option("--out", type=Path, metavar="FILE", help="Write the tables here.")
@click.option("--plot", type=Path, metavar="DIR", help="Also draw the scores, into this folder.")
@force_option
def compare(
    folders: tuple[Path, ...],
    experiments: tuple[str, ...],
    metrics: tuple[str, ...],
    validation: bool,
    against: str | None,
    pivot: bool,
    form: str | None,
    digits: int,
    out: Path | None,
    plot: Path | None,
    force: bool,
) -> None:
    """Compare runs: means, ranks, paired tests and time.

    FOLDERS are runs, studies or folders of them; the default is runs/. Results from different
    data, protocols or masks are never pooled.
    """
    from mvplatform.records import Writer
    from mvplatform_toolkit.compare.comparison import Comparison
    from mvplatform_toolkit.compare.formats import rendered
    from mvplatform_toolkit.compare.results import Results
    from mvplatform_toolkit.compare.tables import Report

    sources = folders if folders or experiments else [Path("runs")]
    comparison = Comparison(Results.read(sources, experiments, validation))
    report = Report(comparison, metrics, against, digits)
    form = form or _FORMAT_OF_SUFFIX.get(out.suffix.lower() if out else "", "terminal")
    text = rendered(report, form, pivot)
    if out:
        Writer("compare", _results_in(sources), force).write(out, click.unstyle(text).encode())
        click.echo(f"Wrote {out}", err=True)
    else:
        click.echo(text, nl=False)
    if form == "csv":
        click.echo("\n".join(report.notes()), err=True)
    if plot:
        from mvplatform_toolkit.figures import output

        for path in output.save(output.of_scores(comparison, metrics), plot, _PICTURES, force):
            click.echo(f"Wrote {path}", err=True)


def _results_in(sources: Iterable[Path]) -> list[Path]:
    """The files that a comparison may have read."""
    from mvplatform.tracking import database, tracking_uri

    records = (path for source in sources for path in [source, *source.rglob("*.json")])
    return [path for path in [*records, database(tracking_uri())] if path and path.is_file()]


@click.command()
@click.argument("folder", type=Path)
@_metrics_option
@_validation_option
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice([*_PICTURES, "svg"]),
    default=_PICTURES,
    show_default=True,
    help="May be repeated.",
)
@click.option("--out", type=Path, metavar="DIR", help="[default: FOLDER/figures]")
@click.option("--track/--no-track", default=True, help="Also log the figures to MLflow.")
@force_option
def plot(
    folder: Path,
    metrics: tuple[str, ...],
    validation: bool,
    formats: tuple[str, ...],
    out: Path | None,
    track: bool,
    force: bool,
) -> None:
    """Draw the figures that suit a run or a study.

    Lines along rates, maps of two settings, bars, training curves, clusters and diagnostics.
    """
    from mvplatform.tracking import log_files
    from mvplatform_toolkit.compare.comparison import Comparison
    from mvplatform_toolkit.compare.results import Results
    from mvplatform_toolkit.figures import output

    comparison = Comparison(Results.read([folder], (), validation))
    for note in comparison.notes():
        click.echo(note, err=True)
    out = out or (folder if folder.is_dir() else folder.parent) / "figures"
    paths = []
    for path in output.save(output.of_folder(comparison, metrics), out, formats, force):
        click.echo(path)
        paths.append(path)
    if not paths:
        raise UserError(f"{folder} has nothing to draw: no second score, curve or diagnostic.")
    if track:
        folders = [run.stored.folder for run in comparison.runs if run.stored.folder]
        click.echo(log_files(paths, folders, "figures"), err=True)


@click.command()
@recipe_options
@click.option(
    "--search",
    "ranges",
    multiple=True,
    metavar="KEY=LOW..HIGH|A,B",
    help="A setting to search; may be repeated. By default: rates, dropout, loss weights and k.",
)
@click.option("--trials", type=click.IntRange(1), default=30, show_default=True, help="In all.")
@click.option("--metric", metavar="NAME", help="By default, the first of the task.")
@click.option("--test/--no-test", default=True, help="Score the best on the test rows, at the end.")
@device_option
@click.option("--out", type=Path, metavar="DIR", help="[default: runs/RECIPE-tune-IDENTITY]")
@force_option
def tune(
    ranges: tuple[str, ...],
    trials: int,
    metric: str | None,
    test: bool,
    device: str,
    out: Path | None,
    force: bool,
    **options: Any,
) -> None:
    """Search a model's settings on validation rows, and write the best recipe.

    It uses the recipe's first seed, or --seeds. The same command again resumes.
    """
    if find_spec("optuna") is None:
        raise UserError(
            "mvp tune needs Optuna. In a clone of mvplatform, run: "
            'pip install . "./plugins/toolkit[tune]"'
        )
    from mvplatform_toolkit.tune.command import run_search
    from mvplatform_toolkit.tune.search import Search

    search = Search.of(options, ranges, metric)
    run_search(search, out or search.default_folder, trials, device, test, force)


@click.command()
@click.argument("recipe")
@click.option("--data", metavar="PATH|NAME", help="Replaces the recipe's views.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--out", type=Path, required=True, metavar="FILE.csv", help="Where the list goes.")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=100_000,
    show_default=True,
    help="The most given entries to list, and the most unknown ones; 0 lists all.",
)
@click.option(
    "--parts",
    type=click.IntRange(2),
    default=5,
    show_default=True,
    help="Each part of the rows is scored by a fit on the others.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Average over this many divisions into parts.",
)
@device_option
@force_option
def audit(
    recipe: str, data: str | None, changes: tuple[str, ...], force: bool, **options: Any
) -> None:
    """Rank the labels most likely to be wrong, and the unknown ones most likely to apply.

    Every row is scored by a model that was not fitted on it. No corruptor is applied.
    """
    from mvplatform import plan_for
    from mvplatform.records import Writer, recipe_inputs
    from mvplatform_toolkit.audit.command import run_audit

    plan = plan_for(recipe, data=data, corruptors=False, set=[*changes, "folds=null"])
    run_audit(plan, Writer("audit", recipe_inputs(recipe, plan.recipe.dump()), force), **options)
