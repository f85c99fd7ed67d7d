"""Which figures a folder gets, and saving them."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mvplatform import UserError, choices
from mvplatform.data import log
from mvplatform.records import COSTS, Writer
from mvplatform_toolkit.compare.comparison import Comparison
from mvplatform_toolkit.compare.names import grouped
from mvplatform_toolkit.compare.results import Run
from mvplatform_toolkit.figures import curves, diagnostics, embedding, ranks, times
from mvplatform_toolkit.figures.panels import MAX_PANELS, Drawn
from mvplatform_toolkit.figures.scores import Scores

OF_SCORES = ("scores", "time", "ranks")
"""The kinds of figure that need only `result.json`."""
_NEEDS = {
    "scores": "two runs",
    "time": "two methods on the same data and masks",
    "ranks": "three methods that all ran on the same two or more data sets or conditions",
    "curves": "a result folder of a model that trains by epochs",
    "diagnostics": "a result folder of a model that has diagnostic arrays",
    "embedding": "a result folder of a model that has a representation",
}
_MAX_METHODS = 24


def drawn(comparison: Comparison, metrics: Sequence[str], kinds: Sequence[str], time: str) -> Drawn:
    """The figures of these kinds, or else all that suit the runs."""
    for kind in (kind for kind in kinds if kind not in _NEEDS):
        raise UserError(f"There is no figure {kind!r}. {choices(kind, _NEEDS)}")
    if not kinds:
        yield from of_scores(comparison, metrics, time)
        for kind in ("curves", "diagnostics", "embedding"):
            yield from _of_files(comparison, kind, is_asked=False)
    for kind in dict.fromkeys(kinds):
        if kind in OF_SCORES:
            figures = of_scores(comparison, metrics, time, [kind])
        else:
            figures = _of_files(comparison, kind, is_asked=True)
        if not (first := next(figures, None)):
            raise UserError(f"The figure {kind!r} needs {_NEEDS[kind]}.")
        yield first
        yield from figures


def of_scores(
    comparison: Comparison, metrics: Sequence[str], time: str, kinds: Sequence[str] = ()
) -> Drawn:
    """Figures of these metrics, or of each task's first. Crowded ones are drawn only if asked."""
    if not kinds:
        is_few = len(comparison.names) <= _MAX_METHODS
        kinds = ["scores", *["time"] * (is_few and len(comparison.conditions) <= MAX_PANELS)]
        kinds += ["ranks"] * is_few
    firsts = dict.fromkeys(next(iter(run.scores)) for run in comparison.runs)
    for metric in [*map(comparison.checked, metrics)] or [x for x in firsts if x not in COSTS]:
        if "scores" in kinds:
            yield from Scores(comparison, metric).figures()
        if "time" in kinds and metric not in COSTS:
            yield from times.of_comparison(comparison, metric, time)
        if "ranks" in kinds:
            yield from ranks.of_comparison(comparison, metric)


def _of_files(comparison: Comparison, kind: str, is_asked: bool) -> Drawn:
    """A study shows the diagnostics and the embedding of each model's first cell."""
    is_single = len(comparison.runs) == 1
    if kind == "curves":
        yield from curves.of_run(comparison) if is_single else curves.of_study(comparison)
        return
    for model, (run, *_) in grouped(comparison.runs, lambda run: run.model).items():
        where = next(x.name for x in comparison.conditions if run in x.runs)
        title = "" if is_single else f"{comparison.methods[run]} on {where}"
        if kind == "diagnostics":
            figures = diagnostics.of_run(run, title)
        elif is_single or is_asked or "embedding" in run.stored.diagnostics(run.draws[0][0]):
            figures = _embedding(run, title, is_needed=is_single and is_asked)
        else:
            continue
        yield from ((name if is_single else f"{model}-{name}", figure) for name, figure in figures)


def _embedding(run: Run, title: str, is_needed: bool) -> Drawn:
    try:
        return embedding.of_run(run, title)
    except UserError as error:
        if is_needed:
            raise
        log.warning(f"There is no embedding of {run.origin}: {error}")
        return iter(())


def save(figures: Drawn, folder: Path, formats: Sequence[str], force: bool) -> Iterator[Path]:
    for name, figure in figures:
        for suffix in formats:
            figure.savefig(content := io.BytesIO(), format=suffix)
            path = folder / f"{re.sub(r'[^A-Za-z0-9_.-]+', '_', name)[:150]}.{suffix}"
            Writer("plot", force=force).write(path, content.getvalue())
            yield path
