"""The command. It imports its work only when it runs, so that `mvp --help` stays quick."""

from pathlib import Path

import click

from mvplatform import UserError, device_option, force_option, offline_option

_PICTURES = (".png", ".pdf", ".svg")


@click.command()
@click.argument("run", type=Path)
@click.option(
    "--out",
    type=Path,
    metavar="FILE.csv",
    help="The table of feature importances to write.  [default: RUN/importance.csv]",
)
@click.option(
    "--figure",
    type=Path,
    metavar="FILE",
    help="The figure to write, as .png, .pdf or .svg.  [default: beside --out, as .png]",
)
@click.option(
    "--metric", metavar="NAME", help="Which of the run's metrics to use. The default is the first."
)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=30,
    show_default=True,
    help="How many features to measure after all are screened. Use 0 to measure them all.",
)
@click.option(
    "--retrain", is_flag=True, help="Fit a new model for each set of views. This takes longer."
)
@click.option(
    "--seed", type=int, help="Which of the run's seeds to explain. The default is the first."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@force_option
@device_option
@offline_option
def explain(
    run: Path,
    out: Path | None,
    figure: Path | None,
    metric: str | None,
    top: int,
    retrain: bool,
    seed: int | None,
    as_json: bool,
    force: bool,
    device: str,
) -> None:
    """Show what each view and each feature is worth, on held-out rows.

    RUN is the result folder of `mvp run`, with any model and task.
    """
    from rich.console import Console

    from mvplatform.evaluation import plan_of
    from mvplatform.records import Writer, recipe_inputs, rows_csv, stored_runs
    from mvplatform_toolkit.explain import report
    from mvplatform_toolkit.explain.explanation import Explanation
    from mvplatform_toolkit.explain.figure import picture
    from mvplatform_toolkit.explain.held_out import HeldOut

    stored, *others = stored_runs(run)
    if others:
        raise UserError(f"{run} holds several runs. Name one of them, such as {stored.folder}.")
    if not stored.record or not stored.folder:
        raise UserError(f"The run in {run} is unfinished. Finish it with `mvp run` first.")
    run = stored.folder
    out = out or run / "importance.csv"
    figure = figure or out.parent / f"{out.stem}.png"
    if figure.suffix.lower() not in _PICTURES or figure.resolve() == out.resolve():
        raise UserError("--out names a table, and --figure another file: .png, .pdf or .svg.")
    plan = plan_of(stored)
    results = [x for name in ("*.json", "seed-*/**/*", "model/*") for x in run.glob(name)]
    inputs = recipe_inputs(str(run / "recipe.yaml"), plan.recipe.dump())
    writer = Writer("explain", [*inputs, *(x for x in results if x.is_file())], force)
    for path in (out, figure):
        writer.check(path)
    with Console(stderr=True).status("Measuring views and features"):
        held = HeldOut.of(stored, plan, seed, device)
        found = Explanation.of(held, metric, top, retrain)
    lines = ((x.view, x.name, x.importance.value) for x in found.features)
    writer.write(out, rows_csv(["view", "feature", "importance"], lines))
    writer.write(figure, picture(found, figure.suffix[1:].lower()))
    if as_json:
        click.echo(report.as_json(found))
    else:
        console = Console(markup=False, highlight=False, emoji=False)
        console.width = console.width if console.is_terminal else 200
        for part in report.report(found, held, retrain):
            console.print(part, soft_wrap=isinstance(part, str))
    click.echo(f"Wrote {out} and {figure}", err=as_json)
