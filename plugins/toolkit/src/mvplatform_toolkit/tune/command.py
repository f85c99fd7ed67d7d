"""A search from its first trial to its one test, with what it prints."""

from pathlib import Path

import click

import mvplatform
from mvplatform import records
from mvplatform.data import caching, new_cache
from mvplatform.tracking import log_files
from mvplatform_toolkit.tune import space
from mvplatform_toolkit.tune.search import MARKER, Attempt, Saved, Search


def run_search(
    search: Search, folder: Path, trials: int, device: str, test: bool, force: bool
) -> None:
    picked = mvplatform.pick_device(device)
    inputs = records.recipe_inputs(search.options["recipe"], search.plan.recipe.dump())
    writer = records.Writer("tune", inputs, force)
    with records.locked(folder, MARKER, Saved), caching(new_cache()):
        search.resume(folder)
        for name in ("trials.csv", "recipe.yaml"):
            writer.check(folder / name)
        for key, values in search.space.items():
            click.echo(f"Searching {key}={space.spelt(values)}", err=True)
        if search.attempts:
            click.echo(f"Resuming after {len(search.attempts)} trials.", err=True)
        for attempt in search.extend(folder, trials, picked):
            click.echo(f"Trial {len(search.attempts) - 1}: {_outcome(search, attempt)}", err=True)
        writer.write(folder / "trials.csv", search.table())
        best = search.attempts[search.best]
        tuned = search.plan_of(best.settings).recipe.dump()
        writer.write(folder / "recipe.yaml", records.recipe_text(folder, tuned))
        click.echo(f"Best of {len(search.attempts)}, trial {search.best}: {_outcome(search, best)}")
        click.echo(f"Best recipe: {folder / 'recipe.yaml'}")
        if test:
            _test(search, folder, device)


def _outcome(search: Search, attempt: Attempt) -> str:
    settings = ", ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in attempt.settings.items()
    )
    result = attempt.error or f"validation {search.metric} {attempt.score:.4f}"
    return f"{'failed: ' * bool(attempt.error)}{result} ({settings or 'the recipe as given'})"


def _test(search: Search, folder: Path, device: str) -> None:
    """An ordinary run, so it is tracked, and found finished when the command is repeated."""
    out = folder / f"test-of-trial-{search.best}"
    options = search.options_for(search.attempts[search.best].settings)
    options["seeds"] = search.seeds
    result = mvplatform.run(**options, device=device, out=out, track=True)
    click.echo(log_files([folder / "trials.csv"], [out], "tune"), err=True)
    for name, spread in result.metrics.items():
        deviation = f" ± {spread['std']:.4f}" * (len(search.seeds) > 1)
        click.echo(f"  test {name}: {spread['mean']:.4f}{deviation}")
    click.echo(f"Results: {out}")
    if (tests := len(list(folder.glob("test-of-trial-*/result.json")))) > 1:
        click.echo(f"Note: the search went on after a test, so {tests} trials have been tested.")
    if len(search.plan.protocol(search.seeds[0]).divisions) > 1:
        click.echo(
            "Note: in a cross-validation the validation rows of one fold are test rows of another, "
            "so the search has seen the rows of this test."
        )
    elif len(search.seeds) > 1 or search.seeds != search.plan.recipe.seeds:
        click.echo(
            "Note: each seed divides the rows anew, so the test rows of one seed were among "
            "the rows that the search saw in another."
        )
