"""Training curves: every curve of one run, or the validation curves of a study's methods."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mvplatform_toolkit.compare.comparison import Comparison, Condition
from mvplatform_toolkit.compare.names import words
from mvplatform_toolkit.compare.results import Run
from mvplatform_toolkit.figures.panels import MAX_PANELS, Drawn, colour, look, panelled

_MAX_METHODS = 12
Lines = dict[str, np.ndarray]
"""Each line's (2, points) steps and values."""


def of_run(comparison: Comparison) -> Drawn:
    """A panel for each curve of its one run, and a line for each seed."""
    (run,) = comparison.runs
    panels: dict[str, Lines] = defaultdict(dict)
    for seed, _ in run.draws:
        for name, line in run.stored.curves(seed).items():
            title = _validation(comparison, run) if name == "validation" else words(name)
            panels[title][f"seed {seed}"] = line
    seeds = [f"seed {seed}" for seed, _ in run.draws]
    yield from panelled("curves", panels, lambda axes, lines: _draw(axes, lines, seeds), (2.8, 2.1))


def of_study(comparison: Comparison) -> Drawn:
    """The first seed's validation curves, in the first conditions that have few enough methods."""

    def lines(condition: Condition) -> Lines:
        curves = {run: run.stored.curves(condition.draws[0][0]) for run in condition.runs}
        return {
            comparison.methods[r]: c["validation"] for r, c in curves.items() if "validation" in c
        }

    def draw(axes: Axes, panel: tuple[Condition, Lines]) -> None:
        _draw(axes, panel[1], order)
        axes.set_ylabel(_validation(comparison, panel[0].runs[0]))

    small = [c for c in comparison.conditions if len(c.runs) <= _MAX_METHODS][:MAX_PANELS]
    panels = {f"{c.name}, seed {c.draws[0][0]}": (c, found) for c in small if (found := lines(c))}
    order = comparison.names
    if colour(len(order) - 1) in map(colour, range(len(order) - 1)):
        # There are too few colours to keep some for the methods that have no curve.
        order = [name for name in order if any(name in found for _, found in panels.values())]
    yield from panelled("curves", panels, draw)


def _validation(comparison: Comparison, run: Run) -> str:
    metric = run.settings.get("model.train.monitor") or next(iter(run.scores))
    return f"validation {comparison.title(metric)}"


def _draw(axes: Axes, lines: Lines, order: list[str]) -> None:
    for name, (steps, values) in lines.items():
        number = order.index(name)
        dashes = "-" if colour(number) not in map(colour, range(number)) else "--"
        axes.plot(steps, values, dashes, gid=name, markevery=[-1], linewidth=1, **look(number))
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(axis="y")
