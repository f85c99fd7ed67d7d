"""What `mvp run` shows while it works."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import click
from rich import progress
from rich.console import Console

from mvplatform.cli.report import describe_rates
from mvplatform.data.progress import Advance, current_bar, plain_bar
from mvplatform.execution.state import Observer, Run


class ProgressBars(Observer):
    """One bar for the seeds and one for the epochs of the current seed, on standard error."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._seeds = self._bars.add_task("seeds", status="")
        self._epochs = self._bars.add_task("epochs", status="", visible=False)

    def __enter__(self) -> Self:
        self._outer = current_bar.set(self._bar if self._console.is_terminal else plain_bar)
        return self

    @contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Advance]:
        task = self._bars.add_task(title, total=total, status="")
        self._bars.start()
        try:
            yield partial(self._bars.advance, task)
        finally:
            self._bars.remove_task(task)

    def __exit__(self, *error: Any) -> None:
        current_bar.reset(self._outer)
        if self._bars.live.is_started:
            self._bars.stop()

    def planned(self, runs: list[Run]) -> None:
        for line in dict.fromkeys(line for run in runs for line in describe_rates(run)):
            click.echo(line)
        distinct = {run.path: len(run.cell.recipe.seeds) for run in runs}
        self._bars.update(self._seeds, total=sum(distinct.values()))
        self._bars.start()

    def stepped(self, run: Run, seed: int, step: int, values: Mapping[str, float]) -> None:
        status = f"validation {values['validation']:.4f}" if "validation" in values else ""
        total = run.about["settings"].get("model.train.epochs")
        self._bars.update(self._epochs, total=total, completed=step, visible=True, status=status)

    def ended(self, run: Run, seed: int) -> None:
        self._bars.advance(self._seeds)
        self._bars.reset(self._epochs, visible=False, status="")
        if not self._console.is_terminal:
            self._console.print(
                f"{run.cell.name}, seed {seed}: {'failed' if run.error else 'done'}"
            )

    def warn(self, message: str) -> None:
        self._console.print(f"Warning: {message}")
