"""An explanation as one figure: the views, and the leading features."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvplatform.evaluation import Estimate
from mvplatform_toolkit.explain.explanation import Explanation
from mvplatform_toolkit.explain.features import SHOWN
from mvplatform_toolkit.figures.style import COLOURS, STYLE

_MAX_VIEWS = 30
_MAX_LETTERS = 36


def picture(found: Explanation, form: str) -> bytes:
    """The content of a file in this format, such as png."""
    with matplotlib.rc_context(STYLE | {"savefig.bbox": "standard"}):
        lines = max(min(len(found.features), SHOWN), 1.5 * min(len(found.views), _MAX_VIEWS), 5)
        figure = Figure(figsize=(7, 1.2 + 0.19 * lines), layout="constrained")
        left, right = figure.subplots(1, 2)
        _views(left, found)
        _features(right, found)
        figure.savefig(content := io.BytesIO(), format=form)
    return content.getvalue()


def _views(axes: Axes, found: Explanation) -> None:
    views = found.views[:_MAX_VIEWS]
    series = {"view alone": [x.alone for x in views], "view removed": [x.removed for x in views]}
    for number, (label, scores) in enumerate(series.items()):
        if changes := {at + 0.24 * number - 0.12: x.change for at, x in enumerate(scores) if x}:
            _points(axes, changes, color=COLOURS[number], marker="os"[number], label=label)
    _frame(axes, [x.view for x in views], "Views", f"Change in {found.metric} from all views")


def _features(axes: Axes, found: Explanation) -> None:
    shown = found.features[:SHOWN]
    for number, view in enumerate(dict.fromkeys(x.view for x in shown)):
        own = {float(at): x.importance for at, x in enumerate(shown) if x.view == view}
        colour = COLOURS[(number + 2) % len(COLOURS)]
        _points(axes, own, color=colour, marker="D^v<>"[number % 5], label=f" {_short(view)}")
    label = f"Worsening of {found.feature_metric} when shuffled"
    _frame(axes, [x.name for x in shown], "Features", label)


def _points(axes: Axes, estimates: dict[float, Estimate], **look: Any) -> None:
    value, low, high = np.array([*estimates.values()]).T
    axes.errorbar(value, [*estimates], xerr=[value - low, high - value], linestyle="", **look)


def _frame(axes: Axes, names: list[str], title: str, label: str) -> None:
    axes.axvline(0, color="0.5", linewidth=0.8)
    axes.set_yticks(range(len(names)), [*map(_short, names)])
    axes.set(ylim=(len(names) - 0.5, -0.5), title=title, xlabel=label)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.6, ncols=3)


def _short(name: str) -> str:
    return name if len(name) <= _MAX_LETTERS else name[: _MAX_LETTERS - 1] + "…"
