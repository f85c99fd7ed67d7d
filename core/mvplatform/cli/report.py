"""What `mvp run` prints when it is done."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.table import Table

from mvplatform.cli.console import new_console, new_table
from mvplatform.components.task import Task
from mvplatform.errors import RunError
from mvplatform.execution.runner import Run, Runner

_MAX_CELLS_SHOWN = 100


def describe_rates(run: Run) -> Iterator[str]:
    data, settings = run.about["data"], run.about["settings"]
    views = len(data["views"])
    yield f"{data['name']}: {data['samples']:,} samples, {views} view{'s' * (views != 1)}"
    for name, rates in run.rates.items():
        scheme = settings.get(f"corruptors.{name}.scheme")
        from_file = f"corruptors.{name}" in run.fixed_keys
        how = " (from the fold file)" if from_file else f" ({scheme})" if scheme else ""
        shares = ", ".join(f"{key.replace('_', ' ')} {rate:.1%}" for key, rate in rates.items())
        yield f"  {data['name']}, {name}{how}: {shares}"


def show(runner: Runner) -> None:
    """Print the results, then raise what failed."""
    console = new_console()
    failed = [run for run in runner.runs if run.error]
    if runner.is_study:
        console.print(_study_table(runner.runs))
        lines = [f"Compare the cells with: mvp compare {runner.path}"]
    elif result := runner.runs[0].result:
        if result.metrics:
            console.print(_title(result.summary), _run_table(result.summary), sep="\n")
        lines = list(_remarks(result.summary, runner.runs[0].task))
        if len(held := runner.runs[0].folder.finished_seeds()) > len(result.summary["seeds"]):
            lines.append(f"result.json covers all seeds in the folder: {held}")
        if result.metrics and len(result.summary["data"]["views"]) > 1:
            lines.append(f"See what each view is worth with: mvp explain {runner.path}")
        if runner.refits(runner.runs[0]) and not failed:
            model = runner.path / "model"
            lines.append(f"Refitted on all rows, with no score of its own: {model}")
    else:
        assert failed[0].error
        raise failed[0].error
    for line in [*lines, f"Results: {runner.path}", "Open MLflow with: mvp ui"]:
        console.print(line, soft_wrap=True)
    if error := not runner.is_study and runner.runs[0].error:
        raise error
    if failed:
        causes = "".join(f"\n  {run.cell.name}: {run.error!s}" for run in failed)
        raise RunError(f"{len(failed)} of {len(runner.runs)} cells failed:{causes}")


def _title(summary: dict[str, Any]) -> str:
    flag = " (COLLAPSED)" if summary.get("collapsed") else ""
    counts = sorted({rows["test"] for rows in summary["rows"]})
    tested = " to ".join(f"{count:,}" for count in dict.fromkeys([counts[0], counts[-1]]))
    folds = f", by {summary['folds']}-fold cross-validation" * (summary["folds"] > 1)
    return f"{summary['model']} on {summary['data']['name']}{flag}: {tested} test rows{folds}"


def _run_table(summary: dict[str, Any]) -> Table:
    seeds, floor, ranges = summary["seeds"], summary.get("prior"), summary.get("intervals", {})
    several = ["mean", "std", *(f"seed {seed}" for seed in seeds[:5])]
    spreads = several if len(seeds) > 1 else ["score", "95% interval"]
    table = new_table(["metric", *spreads, *(["prior"] if floor else [])])
    for name, spread in summary["metrics"].items():
        cells = [_number(x) for x in (spread["mean"], spread["std"], *spread["values"][:5])]
        if len(seeds) == 1:
            cells[1:] = [" to ".join(map(_number, ranges.get(name, ())))]
        table.add_row(name, *cells, *([_number(floor[name]["mean"])] if floor else []))
    return table


def show_scores(title: str, values: dict[str, float], ranges: dict[str, Any]) -> None:
    table = new_table(["metric", "score", "95% interval"])
    for name, value in values.items():
        table.add_row(name, _number(value), " to ".join(map(_number, ranges.get(name, ()))))
    console = new_console()
    console.print(title, soft_wrap=True)
    console.print(table)


def _number(value: float) -> str:
    return f"{value:.4f}" if not 0 < abs(value) < 1e-3 else f"{value:.2e}"


def _against_the_prior(summary: dict[str, Any]) -> Iterator[str]:
    for name, floor in list(summary.get("prior", {}).items())[:1]:
        sign, score = (
            -1 if name in summary["lower_is_better"] else 1,
            summary["metrics"][name]["mean"],
        )
        worst = min(sign * x for x in summary.get("intervals", {}).get(name, [score]))
        if worst <= sign * floor["mean"]:
            verdict = "no better" if sign * score <= sign * floor["mean"] else "not clearly better"
            yield (
                f"Its {name} is {verdict} than guessing: {_number(score)}, where the prior, which "
                f"ignores the features, scores {_number(floor['mean'])}."
            )


def _remarks(summary: dict[str, Any], task: Task) -> Iterator[str]:
    first = summary["seeds"][0]
    yield from _against_the_prior(summary)
    yield from summary["notes"][0]
    for key, value in summary["chosen"][0].items():
        yield f"Seed {first} chose {key}: {json.dumps(value, ensure_ascii=False)}"
    yield from task.remarks(summary)
    if summary["metrics"] and "views.path" in summary["settings"]:
        yield "Scored against the given labels, whatever mistakes they hold."
    if summary["transductive"] and task.supervised:
        yield "Transductive: the model saw the features of the test rows."
    if kept := summary.get("kept_from"):
        yield f"Kept from earlier code, with --keep-results: seeds {', '.join(kept)}."


def _study_table(runs: list[Run]) -> Table:
    # The first metrics of each task, where a study has several.
    measured = zip_longest(*(run.result.metrics for run in runs if run.result))
    names = list(dict.fromkeys(name for names in measured for name in names if name))[:4]
    axes = list(runs[0].cell.coordinates)
    table = new_table([*map(_short, axes), *names, "test rows", ""], names=len(axes))
    for run in runs[:_MAX_CELLS_SHOWN]:
        metrics = run.result.metrics if run.result else {}
        cells = [_spread(metrics[name]) if name in metrics else "" for name in names]
        tested = f"{run.result.summary['rows'][0]['test']:,}" if run.result else ""
        flag = "collapsed" * run.result.summary.get("collapsed", False) if run.result else "failed"
        table.add_row(*map(str, run.cell.coordinates.values()), *cells, tested, flag)
    if len(runs) > _MAX_CELLS_SHOWN:
        table.caption = f"and {len(runs) - _MAX_CELLS_SHOWN} more cells"
    return table


def _short(axis: str) -> str:
    return axis.removeprefix("corruptors.")


def _spread(metric: dict[str, Any]) -> str:
    """One seed has no deviation, and a printed 0 would claim that the seeds agree."""
    return f"{metric['mean']:.4f}" + f" ± {metric['std']:.4f}" * (len(metric["values"]) > 1)
