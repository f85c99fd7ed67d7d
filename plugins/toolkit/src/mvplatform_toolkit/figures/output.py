"""Which figures a folder gets, and saving them."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib

from mvplatform.records import Writer
from mvplatform_toolkit.compare.comparison import Comparison
from mvplatform_toolkit.compare.names import grouped
from mvplatform_toolkit.figures import curves, diagnostics
from mvplatform_toolkit.figures.scores import Scores
from mvplatform_toolkit.figures.style import STYLE, Drawn


def of_scores(comparison: Comparison, metrics: Sequence[str]) -> Drawn:
    """The figures that need only `result.json`, of these metrics or else of the first."""
    for metric in [*map(comparison.checked, metrics)] or comparison.metrics[:1]:
        yield from Scores(comparison, metric).figures()


def of_folder(comparison: Comparison, metrics: Sequence[str]) -> Drawn:
    """A study shows the diagnostics of each model's first cell."""
    yield from of_scores(comparison, metrics)
    if len(comparison.runs) == 1:
        yield from curves.of_run(comparison.runs[0])
        yield from diagnostics.of_run(comparison.runs[0])
        return
    yield from curves.of_study(comparison)
    for model, (run, *_) in grouped(comparison.runs, lambda run: run.model).items():
        for name, figure in diagnostics.of_run(run):
            where = next(c.name for c in comparison.conditions if run in c.runs)
            figure.suptitle(f"{comparison.methods[run]} on {where}", size=8, wrap=True)
            yield f"{model}-{name}", figure


def save(figures: Drawn, folder: Path, formats: Sequence[str], force: bool) -> Iterator[Path]:
    with matplotlib.rc_context(STYLE):
        for name, figure in figures:
            for suffix in formats:
                figure.savefig(content := io.BytesIO(), format=suffix)
                path = folder / f"{re.sub(r'[^A-Za-z0-9_.-]+', '_', name)[:150]}.{suffix}"
                Writer("plot", force=force).write(path, content.getvalue())
                yield path
