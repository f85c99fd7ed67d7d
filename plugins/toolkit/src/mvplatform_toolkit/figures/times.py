"""Each method's score against the time that it took."""

from itertools import pairwise

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from mvplatform_toolkit.compare.comparison import Comparison, Condition, spread
from mvplatform_toolkit.figures.panels import Drawn, look, panelled

_DIRECTIONS = [(1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1), (0, -1)]
_DISTANCES = (4, 11, 20, 30)
"""Points from a dot to its name."""


def of_comparison(comparison: Comparison, metric: str, time: str) -> Drawn:
    """A line joins the methods that no other beats in both score and time."""

    def draw(axes: Axes, condition: Condition) -> None:
        (means, deviations), seconds = (
            spread(condition.scores(metric)),
            condition.scores(time).mean(1),
        )
        order = [at for at in seconds.argsort() if np.isfinite(means[at] + seconds[at])]
        gains = condition.gains(metric).mean(1)[order]
        front = np.array(order, int)[gains >= np.maximum.accumulate(gains)]
        axes.step(seconds[front], means[front], where="post", color="0.75", linewidth=0.8)
        for at in order:
            name = comparison.methods[condition.runs[at]]
            own = look(comparison.names.index(name))
            axes.errorbar(seconds[at], means[at], deviations[at], elinewidth=0.7, **own)
            # Among crowded dots, the colour tells which one a name belongs to.
            note = axes.annotate(name, (seconds[at], means[at]), (0, 0), c=own["color"], **_NAME)
            note.set_in_layout(False)
        axes.set(xscale="log", xlabel=comparison.title(time), ylabel=comparison.label(metric))
        axes.margins(0.12)
        low, high = axes.get_xlim()
        steps = [1] if high > 300 * low else [1, 3] if high > 10 * low else [1, 2, 3, 5, 7]
        axes.xaxis.set_major_locator(LogLocator(subs=steps))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(axis="y")

    panels = {
        x.name: x
        for x in comparison.with_metric(metric)
        if len(x.runs) > 1 and np.isfinite(x.scores(time)).any()
    }
    stem = f"{comparison.stem(metric)}-against-{time}"
    for name, figure in panelled(stem, panels, draw, (3.4, 2.8)):
        _place_names(figure)
        yield name, figure


_NAME: dict = {
    "textcoords": "offset points",
    "size": "small",
    "arrowprops": {"arrowstyle": "-", "color": "0.6", "linewidth": 0.4, "shrinkA": 0},
}


def _place_names(figure: Figure) -> None:
    """Put each name as near to its dot as it can be without covering a dot, a line or a name."""
    figure.draw_without_rendering()
    pixels = figure.dpi / 72
    for axes in figure.axes:
        notes: list = list(axes.texts)
        dots: np.ndarray | list = (
            axes.transData.transform([note.xy for note in notes]) if notes else []
        )
        radius = 0.6 * rcParams["lines.markersize"] * pixels
        taken = [Bbox([dot - radius, dot + radius]) for dot in dots]
        corners = axes.transData.transform(axes.lines[0].get_path().vertices)
        lines = [Bbox(np.sort(ends, axis=0)).padded(1) for ends in pairwise(corners)]
        for note, dot in zip(notes, dots, strict=True):
            note.arrow_patch.set_visible(False)
            size = np.add(Text.get_window_extent(note).size, pixels)
            options = [(np.array(way), far) for far in _DISTANCES for way in _DIRECTIONS]
            boxes = [
                Bbox.from_bounds(*dot + way * far * pixels + (way - 1) * size / 2, *size)
                for way, far in options
            ]
            clashes = [
                4 * (box.count_overlaps(taken) + _leaves(box, axes.bbox))
                + 3
                * (
                    _crosses(box, dot, taken)
                    if far > _DISTANCES[0]
                    else _is_unclear(box, dot, dots)
                )
                + box.count_overlaps(lines)
                for box, (_, far) in zip(boxes, options, strict=True)
            ]
            (way, far), box = options[best := int(np.argmin(clashes))], boxes[best]
            note.set(
                position=way * far,
                horizontalalignment=("center", "left", "right")[way[0]],
                verticalalignment=("center", "bottom", "top")[way[1]],
            )
            note.arrow_patch.set_visible(far > _DISTANCES[0])
            taken.append(box)


def _is_unclear(box: Bbox, own: np.ndarray, dots: np.ndarray | list) -> bool:
    """Whether another dot is about as near to this name as its own dot."""
    points = np.array([own, *dots])
    distances = np.linalg.norm(points - points.clip(box.min, box.max), axis=1)
    return bool((distances[1:] < 1.2 * distances[0]).sum() > 1)


def _crosses(box: Bbox, own: np.ndarray, taken: list[Bbox]) -> bool:
    """Whether the line from this name to its dot would cross another dot or name."""
    line = Path([own, box.corners().mean(0)])
    return any(line.intersects_bbox(other) for other in taken if not other.contains(*own))


def _leaves(box: Bbox, frame: Bbox) -> bool:
    return frame.count_contains(box.corners()) < 4
