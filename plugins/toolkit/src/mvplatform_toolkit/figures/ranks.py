"""The critical-difference diagram (Demsar 2006)."""

import math

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from mvplatform_toolkit.compare import statistics
from mvplatform_toolkit.compare.comparison import Comparison
from mvplatform_toolkit.compare.tables import p_statement
from mvplatform_toolkit.figures.panels import Drawn, colour, panelled

_BAR_STEP = 0.5
"""The distance between two bars. All heights here are in lines of text."""


def of_comparison(comparison: Comparison, metric: str) -> Drawn:
    """Average ranks on an axis. A bar joins the methods that Nemenyi's test cannot tell apart."""
    names, gains = comparison.means(metric)
    if math.isnan(p := statistics.friedman(gains)):
        return
    count, conditions = gains.shape
    ranks = statistics.ranks(gains).mean(1)
    order = ranks.argsort(kind="stable")
    ranks, names = ranks[order], [names[at] for at in order]
    difference = statistics.critical_difference(count, conditions)
    # Nemenyi's test follows only where Friedman's found a difference.
    bars = cliques(ranks, difference) if p < statistics.LEVEL else [(0, count - 1)]
    first_name, half = 1 + _BAR_STEP * len(bars), math.ceil(count / 2)

    def draw(axes: Axes, _: None) -> None:
        axes.set(xlim=(1, count), ylim=(first_name + half + 1.4, 0), yticks=[])
        axes.xaxis.set(ticks=range(1, count + 1, math.ceil(count / 10)), ticks_position="top")
        axes.xaxis.set(
            label_position="top", label_text=f"average rank by {comparison.label(metric)}"
        )
        for side, spine in axes.spines.items():
            spine.set_visible(side == "top")
        for at, (name, rank) in enumerate(zip(names, ranks, strict=True)):
            is_left = at < half
            edge, height = (1, at) if is_left else (count, count - 1 - at)
            height += first_name
            axes.plot([rank, rank, edge], [0, height, height], color="0.3", lw=0.6, clip_on=False)
            axes.annotate(
                f"{name} ({rank:.2f})",
                (edge, height),
                (-3 if is_left else 3, 0),
                textcoords="offset points",
                horizontalalignment="right" if is_left else "left",
                verticalalignment="center",
            )
        for level, (first, last) in enumerate(bars, 1):
            ends, height = ranks[[first, last]], 0.1 + _BAR_STEP * level
            axes.plot(ends, [height] * 2, color=colour(0), lw=2.2, clip_on=False, zorder=3)
        foot = first_name + half + 0.2
        if difference <= count - 1:
            axes.plot([1, 1 + difference], [foot] * 2, "|-", color="0.1", lw=0.8, clip_on=False)
        caption = f"CD = {difference:.2f}, N = {conditions}, Friedman {p_statement(p)}"
        text = axes.text(1, foot + 0.5, caption, size="small", verticalalignment="top")
        text.set_in_layout(False)

    height = (first_name + half + 5) * rcParams["font.size"] / 56
    width = min(6.9, max(3.3, 2.3 + 0.13 * max(map(len, names)), 0.35 * count))
    yield from panelled(f"{comparison.stem(metric)}-ranks", {"": None}, draw, (width, height))


def cliques(ranks: np.ndarray, difference: float) -> list[tuple[int, int]]:
    """The first and last of each longest stretch of sorted ranks within the difference."""
    lasts = (np.searchsorted(ranks, ranks + difference, side="right") - 1).tolist()
    return [(at, last) for at, last in enumerate(lasts) if last > max([at, *lasts[:at]])]
