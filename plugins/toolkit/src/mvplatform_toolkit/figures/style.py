"""What a user may choose about a figure: its size, its font, its texts and its legend."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from mvplatform import UserError, choices
from mvplatform.data import log

MAX_INCHES = 40
LEGENDS = ("below", "right", "inside", "none")
# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
# Names come from data, and may hold dollar signs or backslashes.
_PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False}
STYLE: dict[Any, Any] = _PLAIN_TEXT | {
    "font.size": 8,
    "axes.titlesize": "medium",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.titlesize": "medium",
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}


@dataclass(frozen=True)
class Look:
    """None keeps what the style or the figure itself would choose."""

    size: tuple[float, ...] | float | None = None
    """The whole figure's width in inches, or its width and height."""
    font: str | None = None
    font_size: float | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    legend: str = "below"
    style: str | os.PathLike[str] | None = None
    """A matplotlib style file, or the name of one of matplotlib's own."""

    def __post_init__(self) -> None:
        if self.legend not in LEGENDS:
            raise UserError(f"A legend cannot be {self.legend!r}. {choices(self.legend, LEGENDS)}")
        if len(self.inches) > 2 or not all(0.5 <= x <= MAX_INCHES for x in self.inches):
            raise UserError(
                f"The size is a width, or a width and a height, of 0.5 to {MAX_INCHES} inches, as "
                "in 3.3x2.4."
            )

    @property
    def inches(self) -> tuple[float, ...]:
        return (self.size,) if isinstance(self.size, int | float) else tuple(self.size or ())

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Figures that are made inside have this look, whenever they are saved."""
        own = _read_style(self.style) if self.style else {}
        if own.get("text.usetex"):
            log.warning("text.usetex is ignored, since TeX would read names as commands.")
        own |= {"font.size": self.font_size} if self.font_size else {}
        own |= {"font.family": _installed(self.font)} if self.font else {}
        size = self.size or own.get("figure.figsize")
        token = current.set(replace(self, size=size))
        parameters: Any = STYLE | own | _PLAIN_TEXT
        try:
            with matplotlib.rc_context(parameters):
                yield
        finally:
            current.reset(token)


current = ContextVar("look", default=Look())  # noqa: B039


class StyledFigure(Figure):
    """It keeps its style for saving, when matplotlib makes its ticks and embeds its fonts."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, layout="constrained")
        settings = matplotlib.rcParams
        self._style: Any = {key: settings[key] for key in settings if key != "backend"}

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(self._style):
            super().savefig(*arguments, **options)


def _read_style(style: str | os.PathLike[str]) -> dict[Any, Any]:
    name = os.fspath(style)
    if not os.path.isfile(name):  # noqa: PTH113
        if name in matplotlib.style.library:
            return dict(matplotlib.style.library[name])
        listed = choices(name, matplotlib.style.available)
        raise UserError(f"There is no style file or matplotlib style {name!r}. {listed}")
    try:
        path = os.path.abspath(name)  # noqa: PTH100
        return dict(matplotlib.rc_params_from_file(path, True, use_default_template=False))
    except ValueError as error:
        raise UserError(f"{name} is not a matplotlib style: {error}") from None


def _installed(font: str) -> str:
    names = {entry.name for entry in font_manager.fontManager.ttflist}
    if font not in (valid := {*names, "serif", "sans-serif", "monospace"}):
        raise UserError(f"The font {font!r} is not installed. {choices(font, valid)}")
    return font
