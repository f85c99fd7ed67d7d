"""The layout that all figures share: their panels, titles, labels and legend."""

import math
from collections.abc import Callable, Iterator, Mapping
from textwrap import fill
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from mvplatform import UserError
from mvplatform_toolkit.figures.style import StyledFigure, current

Drawn = Iterator[tuple[str, Figure]]
"""Figures, each with the stem of its file name."""

MAX_PANELS = 12
MARKERS = "os^Dv"
_COLUMN, _TEXT_WIDTH = 3.3, 6.9
"""The widths of one column of a page and of both columns, in inches."""
_NARROWEST_PANEL = 1.6
"""In inches. A panel that is wider than a column keeps at least 90% of its width instead."""


def colour(number: int) -> Any:
    colours = rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    return colours[number % len(colours)]


def look(number: int) -> dict[str, Any]:
    """With the seven default colours, 35 series differ in colour or marker."""
    return {"color": colour(number), "marker": MARKERS[number % len(MARKERS)]}


def panelled[T](
    name: str,
    panels: Mapping[str, T],
    draw: Callable[[Axes, T], None],
    size: tuple[float, float] = (_COLUMN, 2.4),
    title: str = "",
) -> Drawn:
    """A panel of this size for each title, and one legend of the lines that have a `gid`.

    Many panels go on several numbered figures.
    """
    titles, inches = list(panels), current.get().inches
    for start in range(0, len(titles), MAX_PANELS):
        page = titles[start : start + MAX_PANELS]
        width = inches[0] if inches else _width(size[0], len(page))
        most = max(1, int(width / max(_NARROWEST_PANEL, 0.9 * size[0] * (size[0] > _COLUMN))))
        columns = min(2 if len(page) == 4 else 3, len(page), most)
        rows = math.ceil(len(page) / columns)
        figure = StyledFigure((width, inches[1] if inches[1:] else size[1] * rows))
        drawn = []
        for number, own in enumerate(page, 1):
            heading = fill(own, _letters(width / columns))
            drawn.append(axes := figure.add_subplot(rows, columns, number, title=heading))
            axes.title.set_wrap(True)  # Long tick labels push a title towards the edge.
            draw(axes, panels[own])
        _label(figure, drawn, title)
        _add_legend(figure, drawn)
        yield name + f"-{start // MAX_PANELS + 1}" * (len(titles) > MAX_PANELS), figure


def _width(panel: float, count: int) -> float:
    """In inches. One panel fills a column exactly, unless it needs clearly more room."""
    if count == 1 and panel < 1.1 * _COLUMN:
        return _COLUMN
    return max(panel, min(panel * count, _TEXT_WIDTH))


def _letters(inches: float) -> int:
    """About how many letters fit into this width."""
    return max(8, int(inches * 115 / rcParams["font.size"]))


def _label(figure: Figure, panels: list[Axes], title: str) -> None:
    """The user's own texts may hold mathematics between dollar signs."""
    chosen = current.get()
    if chosen.title is None:
        if title:
            figure.suptitle(fill(title, _letters(figure.get_figwidth())))
    elif len(panels) == 1:
        panels[0].set_title(_checked(chosen.title), parse_math=True)
    elif chosen.title:
        figure.suptitle(_checked(chosen.title), parse_math=True)
    for axes in panels:
        for side, text in ((axes.xaxis, chosen.xlabel), (axes.yaxis, chosen.ylabel)):
            if text is not None:
                side.set_label_text(_checked(text), parse_math=True)


def _checked(text: str) -> str:
    try:
        if "$" in text and not (text.count("$") - text.count(r"\$")) % 2:
            MathTextParser("path").parse(text)
    except ValueError:
        raise UserError(rf"Cannot typeset the formula in {text!r}. A dollar sign is \$.") from None
    return text


def _add_legend(figure: Figure, panels: list[Axes]) -> None:
    chosen = current.get()
    lines = {str(x.get_gid()): x for axes in panels for x in axes.get_lines() if x.get_gid()}
    if not lines or chosen.legend == "none":
        return
    if chosen.legend == "inside":
        panels[0].legend(lines.values(), lines, loc="best")
    elif chosen.legend == "right":
        figure.legend(lines.values(), lines, loc="outside right upper")
    else:
        letters = _letters(figure.get_figwidth())
        names = [fill(name, letters - 5) for name in lines]
        rows = math.ceil(len(names) / max(1, letters // (max(map(len, names)) + 6)))
        columns = math.ceil(len(names) / rows)
        figure.legend(lines.values(), names, loc="outside lower center", ncols=columns)
        if not chosen.inches[1:]:
            figure.set_figheight(figure.get_figheight() + rows * rcParams["font.size"] / 48)
