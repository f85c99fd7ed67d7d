"""The commands. Each imports its work only when it runs, so that `mvp --help` stays quick."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from mvplatform import UserError, device_option, force_option, recipe_options

_FORMAT_OF_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex"}
_PICTURES = ("png", "pdf")
_FIGURES = ("scores", "time", "ranks", "curves", "diagnostics", "embedding")


def _pairs(context: click.Context, option: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter("It takes OLD=NEW, as in dmhnf=Ours.")
    return {old: new for old, _, new in (pair.rpartition("=") for pair in given)}


def _inches(context: click.Context, option: click.Parameter, given: str | None) -> Any:
    try:
        return given and tuple(map(float, given.replace(",", "x").split("x")))
    except ValueError:
        raise click.BadParameter("It takes inches, as in 3.3 or 3.3x2.4.") from None


def _comparison_options(command: Any) -> Any:
    """Add the options that `compare` and `plot` share."""
    options = [
        click.option(
            "--metric",
            "metrics",
            multiple=True,
            metavar="NAME",
            help="A metric to show, or seconds, cpu_seconds or parameters; may be repeated. The "
            "first one ranks the methods. A metric that the runs did not record is computed from "
            "their saved predictions.",
        ),
        click.option(
            "--validation",
            is_flag=True,
            help="Use the scores of the validation rows, not the test rows.",
        ),
        click.option(
            "--order",
            multiple=True,
            metavar="A,B,...",
            help="The methods and data sets to show first. Give `rank` to sort the methods from "
            "the best to the worst.",
        ),
        click.option(
            "--rename",
            multiple=True,
            callback=_pairs,
            metavar="OLD=NEW",
            help="Show a method, data set, metric or axis under another name; may be repeated.",
        ),
        click.option(
            "--time",
            type=click.Choice(["wall", "cpu"]),
            default="wall",
            show_default=True,
            help="The time to show. CPU time changes less when the machine is busy.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("folders", nargs=-1, type=Path)
@click.option(
    "--experiment",
    "experiments",
    multiple=True,
    metavar="NAME",
    help="Read the runs of this MLflow experiment; may be repeated.",
)
@click.option(
    "--paper",
    is_flag=True,
    help="Make one table, with the data sets and metrics in rows and the methods in columns.",
)
@click.option(
    "--pivot",
    is_flag=True,
    help="Make a table for each metric, with a row for each data set and protocol.",
)
@_comparison_options
@click.option(
    "--against",
    metavar="METHOD",
    help="Test each method against this one. By default, each is tested against the best.",
)
@click.option(
    "--format",
    type=click.Choice(["terminal", *_FORMAT_OF_SUFFIX.values()]),
    help="The format of the tables. By default, it follows the suffix of --out, or is terminal.",
)
@click.option(
    "--digits",
    type=click.IntRange(0, 12),
    default=3,
    show_default=True,
    help="The number of decimal places of each score.",
)
@click.option(
    "--deviation/--no-deviation", default=True, help="Show the standard deviation beside each mean."
)
@click.option("--caption", metavar="TEXT", help="The table's caption, as plain text.")
@click.option("--label", metavar="KEY", help="The table's label in LaTeX, such as tab:main.")
@click.option("--out", type=Path, metavar="FILE", help="Write the tables to this file.")
@click.option(
    "--plot", type=Path, metavar="DIR", help="Also save figures of the scores in this folder."
)
@force_option
def compare(
    folders: tuple[Path, ...],
    experiments: tuple[str, ...],
    metrics: tuple[str, ...],
    validation: bool,
    order: tuple[str, ...],
    rename: dict[str, str],
    format: str | None,
    out: Path | None,
    plot: Path | None,
    force: bool,
    **layout: Any,
) -> None:
    """Compare runs in tables of scores, ranks, significance tests and times.

    FOLDERS are runs, studies or folders of them; the default is runs/. Results from different
    data, protocols or masks are never pooled.
    """
    from mvplatform.records import Writer
    from mvplatform_toolkit.api import compared, tabulated, time_metric

    sources = folders if folders or experiments else [Path("runs")]
    comparison = compared(sources, experiments, metrics, validation, order, rename)
    format = format or _FORMAT_OF_SUFFIX.get(out.suffix.lower() if out else "", "terminal")
    text, notes = tabulated(comparison, metrics, format=format, **layout)
    if out:
        Writer("compare", _results_in(sources), force).write(out, click.unstyle(text).encode())
        click.echo(f"Wrote {out}", err=True)
    else:
        click.echo(text, nl=False)
    for note in notes:
        click.echo(note, err=True)
    if plot:
        from mvplatform_toolkit.figures import output
        from mvplatform_toolkit.figures.style import Look

        with Look().applied():
            figures = output.of_scores(comparison, metrics, time_metric(comparison, layout["time"]))
            for path in output.save(figures, plot, _PICTURES, force):
                click.echo(f"Wrote {path}", err=True)


def _results_in(sources: Iterable[Path]) -> list[Path]:
    """The files that a comparison may have read."""
    from mvplatform.tracking import database, tracking_uri

    records = (path for source in sources for path in [source, *source.rglob("*.json")])
    return [path for path in [*records, database(tracking_uri())] if path and path.is_file()]


@click.command()
@click.argument("folders", nargs=-1, required=True, type=Path)
@click.option(
    "--figure",
    "figures",
    multiple=True,
    type=click.Choice(_FIGURES),
    help="Draw only this kind of figure; may be repeated. By default, every kind that suits the "
    "runs is drawn.",
)
@_comparison_options
@click.option(
    "--size", callback=_inches, metavar="W[xH]", help="The figure's width and height, in inches."
)
@click.option("--font", metavar="NAME", help="An installed font, such as serif or STIXGeneral.")
@click.option(
    "--font-size",
    type=click.FloatRange(2, 72),
    help="The size of the text, in points.  [default: 8]",
)
@click.option("--title", metavar="TEXT", help="Replaces the title; an empty text removes it.")
@click.option("--xlabel", metavar="TEXT", help="Replaces the horizontal axis's label.")
@click.option("--ylabel", metavar="TEXT", help="Replaces the vertical axis's label.")
@click.option(
    "--legend",
    type=click.Choice(["below", "right", "inside", "none"]),
    default="below",
    show_default=True,
    help="Where the legend goes.",
)
@click.option("--style", metavar="FILE|NAME", help="A matplotlib style file, or a style's name.")
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice([*_PICTURES, "svg"]),
    default=_PICTURES,
    show_default=True,
    help="The file format; may be repeated.",
)
@click.option(
    "--out",
    type=Path,
    metavar="DIR",
    help="The folder for the files.  [default: FOLDER/figures, or figures/ for several FOLDERS]",
)
@click.option("--track/--no-track", default=True, help="Also log the figures to MLflow.")
@force_option
def plot(
    folders: tuple[Path, ...],
    figures: tuple[str, ...],
    metrics: tuple[str, ...],
    validation: bool,
    order: tuple[str, ...],
    rename: dict[str, str],
    time: str,
    formats: tuple[str, ...],
    out: Path | None,
    track: bool,
    force: bool,
    **look: Any,
) -> None:
    """Draw the figures that suit a run or a study.

    They show scores along rates and settings, score against time, a critical-difference diagram,
    training curves, a model's diagnostics and its embedding of the rows.
    """
    from mvplatform.tracking import log_files
    from mvplatform_toolkit.api import compared, time_metric
    from mvplatform_toolkit.figures import output
    from mvplatform_toolkit.figures.style import Look

    comparison = compared(folders, (), metrics, validation, order, rename)
    for note in comparison.notes():
        click.echo(note, err=True)
    home = folders[0] if folders[0].is_dir() else folders[0].parent
    out, paths = out or (Path() if folders[1:] else home) / "figures", []
    with Look(**look).applied():
        drawn = output.drawn(comparison, metrics, figures, time_metric(comparison, time))
        for path in output.save(drawn, out, formats, force):
            click.echo(path)
            paths.append(path)
    if not paths:
        raise UserError(
            f"{home} has nothing to draw: it has no curves, no diagnostics and no second run to "
            "compare with."
        )
    if track:
        held = [run.stored.folder for run in comparison.runs if run.stored.folder]
        click.echo(log_files(paths, held, "figures"), err=True)


@click.command()
@recipe_options
@click.option(
    "--search",
    "ranges",
    multiple=True,
    metavar="KEY=LOW..HIGH|A,B",
    help="A setting to search, with its range or its choices; may be repeated. By default, the "
    "learning rate, weight decay, dropout, loss weights and k are searched.",
)
@click.option(
    "--trials",
    type=click.IntRange(1),
    default=30,
    show_default=True,
    help="The total number of trials, including those of a search that is resumed.",
)
@click.option(
    "--metric",
    metavar="NAME",
    help="The metric to optimise. By default, it is the task's first metric.",
)
@click.option(
    "--test/--no-test", default=True, help="At the end, score the best trial on the test rows."
)
@device_option
@click.option(
    "--out",
    type=Path,
    metavar="DIR",
    help="The folder for the search.  [default: runs/RECIPE-tune-IDENTITY]",
)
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

    Each trial uses the recipe's first seed, or those of --seeds. To resume an interrupted search,
    run the same command again.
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
@click.option(
    "--data", metavar="PATH|NAME", help="The data to audit, in place of the recipe's own."
)
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option(
    "--out",
    type=Path,
    required=True,
    metavar="FILE.csv",
    help="Write the ranked list to this file.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=100_000,
    show_default=True,
    help="List at most this many given labels, and as many unknown ones. 0 lists all of them.",
)
@click.option(
    "--parts",
    type=click.IntRange(2),
    default=5,
    show_default=True,
    help="The number of cross-validation folds. Each is scored by a model fitted on the others.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Repeat the cross-validation this many times, and average the scores.",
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
