"""What `mvp run` prints when it is done."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from mvplatform.components.task import Task
from mvplatform.errors import RunError
from mvplatform.execution.runner import Run, Runner

_MAX_CELLS_SHOWN = 100


def describe_rates(run: Run) -> Iterator[str]:
    data, settings = run.about["data"], run.about["settings"]
    yield f"{data['name']}: {data['samples']:,} samples, {len(data['views'])} views"
    for name, rates in run.rates.items():
        scheme = settings.get(f"corruptors.{name}.scheme")
        from_file = f"corruptors.{name}" in run.fixed_keys
        how = " (from the fold file)" if from_file else f" ({scheme})" if scheme else ""
        shares = ", ".join(f"{key.replace('_', ' ')} {rate:.1%}" for key, rate in rates.items())
        yield f"  {data['name']}, {name}{how}: {shares}"


def show(runner: Runner) -> None:
    """Print the results, then raise what failed."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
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
        if runner.options.refit and not failed:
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
    return f"{summary['model']} on {summary['data']['name']}{flag}"


def _table(headers: Iterable[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for number, header in enumerate(headers):
        table.add_column(header, justify="right" if number else "left", overflow="fold")
    return table


def _run_table(summary: dict[str, Any]) -> Table:
    seeds, floor = summary["seeds"], summary.get("prior")
    shown = seeds[:5] if len(seeds) > 1 else []
    headers = [
        "metric",
        "mean",
        "std",
        *(f"seed {seed}" for seed in shown),
        *(["prior"] if floor else []),
    ]
    table = _table(headers)
    for name, spread in summary["metrics"].items():
        values = [spread["mean"], spread["std"], *spread["values"][: len(shown)]]
        values += [floor[name]["mean"]] if floor else []
        table.add_row(name, *(f"{value:.4f}" for value in values))
    return table


def _remarks(summary: dict[str, Any], task: Task) -> Iterator[str]:
    first = summary["seeds"][0]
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
    measured = (name for run in runs if run.result for name in run.result.metrics)
    names = list(dict.fromkeys(measured))[:4]
    table = _table(["cell", *names, ""])
    for run in runs[:_MAX_CELLS_SHOWN]:
        metrics = run.result.metrics if run.result else {}
        cells = [
            f"{metrics[n]['mean']:.4f} ± {metrics[n]['std']:.4f}" if n in metrics else ""
            for n in names
        ]
        flag = "collapsed" * run.result.summary.get("collapsed", False) if run.result else "failed"
        table.add_row(run.cell.name, *cells, flag)
    if len(runs) > _MAX_CELLS_SHOWN:
        table.caption = f"and {len(runs) - _MAX_CELLS_SHOWN} more cells"
    return table
