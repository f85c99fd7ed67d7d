"""The look that all figures share: a column's width a panel, and readable without colour."""

import math
from collections.abc import Callable, Iterator, Mapping
from textwrap import fill
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

T = TypeVar("T")
Drawn = Iterator[tuple[str, Figure]]
"""Figures, each with the stem of its file name."""

MAX_PANELS = 12
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    "savefig.bbox": "tight",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # Names come from data, and may hold dollar signs.
}
# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
MARKERS = "os^Dv"


def look(number: int) -> dict[str, Any]:
    """35 series differ in colour or marker."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def panelled(
    name: str,
    panels: Mapping[str, T],
    draw: Callable[[Axes, T], None],
    size: tuple[float, float] = (3.3, 2.4),
) -> Drawn:
    """A panel for each title, and one legend of the lines that have a `gid`.

    Many panels go on several numbered figures.
    """
    titles = list(panels)
    for start in range(0, len(titles), MAX_PANELS):
        page = titles[start : start + MAX_PANELS]
        columns = 2 if len(page) == 4 else min(len(page), 3)
        rows = math.ceil(len(page) / columns)
        figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        for number, title in enumerate(page, 1):
            axes = figure.add_subplot(rows, columns, number, title=fill(title, 48))
            draw(axes, panels[title])
        lines = (line for axes in figure.axes for line in axes.get_lines() if line.get_gid())
        if legend := {str(line.get_gid()): line for line in lines}:
            figure.legend(legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 0.95))
        yield name + f"-{start // MAX_PANELS + 1}" * (len(titles) > MAX_PANELS), figure
