"""Figures of one metric over the cells of a study: lines with bands, maps and bars."""

import itertools
from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from mvplatform_toolkit.compare.comparison import Comparison, spread
from mvplatform_toolkit.compare.names import (
    OF_THE_CONDITION,
    condition_names,
    grouped,
    method_names,
    short,
    words,
)
from mvplatform_toolkit.compare.results import Run
from mvplatform_toolkit.figures.panels import Drawn, colour, look, panelled

_MAX_LABELLED = 10
_MAX_SERIES = 12
_MAX_BARS = 40
Series = dict[str, list[Run]]


class Scores:
    """Each point is one run, on the seeds that it shares with the others of its condition."""

    def __init__(self, comparison: Comparison, metric: str) -> None:
        self.comparison, self.metric = comparison, metric
        self.title, self.stem = comparison.label(metric), comparison.stem(metric)
        self.conditions = {run: c for c in comparison.conditions for run in c.runs}
        self.runs = [run for run in comparison.runs if metric in run.scores]

    def figures(self) -> Drawn:
        """Lines along each rate, a map for each two numeric settings, and else bars."""
        axes = [axis for axis in self._numeric_axes() if self._sweeps(axis)]
        settings = [axis for axis in axes if axis in self.comparison.method_axes]
        rates = [axis for axis in axes if axis not in settings]
        for axis in rates or settings * (len(settings) == 1):
            yield from self.lines(axis)
        for pair in itertools.combinations(settings if len(settings) > 1 else axes, 2):
            yield from self.maps(*pair)
        if not axes and len(self.runs) > 1:
            yield from self.bars()

    def _numeric_axes(self) -> list[str]:
        """The numeric axes of grids, and the rates that variants or separate runs set."""
        axes = {key: None for run in self.runs for key, at in run.cell.items() if _is_number(at)}
        rates = (key for run in self.runs for key in run.settings if key.startswith("corruptors."))
        return list(axes | {key: None for key in rates if key.endswith(".rate")})

    def _sweeps(self, axis: str) -> bool:
        """Whether some method has two values on it with all else equal."""
        lines = (line for panel in self._panels([axis]).values() for line in panel.values())
        return any(len({run.at(axis) for run in line}) > 1 for line in lines)

    def _panels(self, axes: Collection[str]) -> dict[str, Series]:
        """Condition -> method -> the runs that differ only on these axes."""

        def rest(run: Run) -> Any:
            if self.comparison.method_axes.issuperset(axes):
                return self.conditions[run]
            changes_data = any(axis.startswith("views") for axis in axes)
            settings = [
                item
                for item in run.settings.items()
                if item[0].startswith(OF_THE_CONDITION) and item[0] not in axes
            ]
            return run.data if changes_data else run.fingerprint, repr(settings)

        placed = (run for run in self.runs if all(_is_number(run.at(axis)) for axis in axes))
        groups = list(grouped(placed, rest).values())
        methods = method_names(groups, self.comparison.method_axes, axes)
        titles = condition_names(groups, self.comparison.method_axes, axes)
        shown = self.comparison.shown
        return {
            shown(title): grouped(runs, lambda run: shown(methods[run]) + _remark(run))
            for title, runs in zip(titles, groups, strict=True)
        }

    def _axis(self, key: str) -> str:
        return self.comparison.rename.get(key) or self.comparison.shown(words(short(key)))

    def _values(self, run: Run) -> np.ndarray:
        return np.array(self.conditions[run].of(run.scores, self.metric))

    def _spreads(self, runs: list[Run]) -> np.ndarray:
        """(2, runs): the means and the deviations."""
        return np.array([spread(self._values(run)) for run in runs]).T

    def lines(self, axis: str) -> Drawn:
        panels = _divided(self._panels([axis]), _MAX_SERIES)
        order = list(dict.fromkeys(name for series in panels.values() for name in series))

        def draw(axes: Axes, series: Series) -> None:
            for name, line in series.items():
                runs = sorted(line, key=lambda run: run.at(axis))
                x, (mean, deviation) = [run.at(axis) for run in runs], self._spreads(runs)
                (drawn,) = axes.plot(x, mean, gid=name, **look(order.index(name)))
                band = mean - deviation, mean + deviation
                axes.fill_between(x, *band, color=drawn.get_color(), alpha=0.15, linewidth=0)
            ticks = sorted({run.at(axis) for line in series.values() for run in line})
            positive = [tick for tick in ticks if tick > 0]
            if len(positive) > 2 and positive[-1] >= 30 * positive[0]:
                axes.set_xscale("symlog", linthresh=positive[0])
                axes.xaxis.set_major_formatter("{x:g}")
            if len(ticks) <= _MAX_LABELLED:
                axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.set(xlabel=self._axis(axis), ylabel=self.title)
            axes.grid(axis="y")

        yield from panelled(f"{self.stem}-by-{short(axis)}", panels, draw)

    def maps(self, down: str, across: str) -> Drawn:
        def draw(axes: Axes, runs: list[Run]) -> None:
            rows, columns = (sorted({run.at(axis) for run in runs}) for axis in (down, across))
            means = np.full((len(rows), len(columns)), np.nan)
            for run, mean in zip(runs, self._spreads(runs)[0], strict=True):
                means[rows.index(run.at(down)), columns.index(run.at(across))] = mean
            image = axes.imshow(means, origin="lower", aspect="auto", cmap="Blues")
            axes.figure.colorbar(image, ax=axes, label=self.title)
            for side, axis, values in ((axes.yaxis, down, rows), (axes.xaxis, across, columns)):
                shown = range(0, len(values), -(-len(values) // _MAX_LABELLED))
                side.set_ticks(shown, [f"{values[at]:g}" for at in shown])
                side.set_label_text(self._axis(axis))
            if max(means.shape) < _MAX_LABELLED:
                for row, column in np.argwhere(np.isfinite(means)).tolist():
                    mean = means[row, column]
                    ink = "white" if sum(image.to_rgba(mean)[:3]) < 1.6 else "black"
                    size = rcParams["font.size"] * min(0.875, 5.5 / len(columns))
                    axes.text(column, row, _text(mean), color=ink, size=size, **_CENTRED)

        panels = {
            f"{method} on {title}": runs
            for title, series in self._panels([down, across]).items()
            for method, runs in series.items()
        }
        name = f"{self.stem}-by-{short(down)}-and-{short(across)}"
        yield from panelled(name, panels, draw, (3.4, 2.7))

    def bars(self) -> Drawn:
        panels = self._panels([])
        if all(len(series) == 1 for series in panels.values()):
            alone = [(title, *item) for title, series in panels.items() for item in series.items()]
            names = {name for _, name, _ in alone}
            bars = {title + f": {name}" * (len(names) > 1): runs for title, name, runs in alone}
            panels = {"" if len(names) > 1 else names.pop(): bars}
        panels = _divided(panels, _MAX_BARS)

        def draw(axes: Axes, series: Series) -> None:
            runs = [run for (run,) in series.values()]
            (means, deviations), base = self._spreads(runs), self._floor(runs)
            places = range(len(runs))
            axes.barh(places, means - base, 0.62, base, color=colour(0), alpha=0.6, xerr=deviations)
            for place, run in enumerate(runs):
                seeds = self._values(run)
                axes.plot(
                    seeds, np.full(len(seeds), place + 0.18), ".", color="0.3", markersize=2.5
                )
            axes.set_yticks(places, [n + " (collapsed)" * series[n][0].collapsed for n in series])
            figures = axes.secondary_yaxis("right", frameon=False)
            figures.set_ticks(places, map(_text, means))
            figures.tick_params(length=0)
            axes.invert_yaxis()
            start = f" (bars start at the prior, {_text(base)})" * bool(base)
            axes.set_xlabel(self.title + start)
            axes.grid(axis="x")

        height = 0.9 + 0.24 * max(map(len, panels.values()))
        width = 2.8 + 0.05 * max(len(name) for series in panels.values() for name in series)
        yield from panelled(f"{self.stem}-bars", panels, draw, (max(width, 3.3), height))

    def _floor(self, runs: list[Run]) -> float:
        """The score of the baseline that ignores the features, or 0 if the runs differ in it."""
        floors = np.array([np.mean(self.conditions[r].of(r.floor, self.metric)) for r in runs])
        return float(floors[0]) if np.allclose(floors, floors[0]) else 0.0


_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


def _divided(panels: dict[str, Series], most: int) -> dict[str, Series]:
    """Split each panel that has more than `most` series into numbered panels."""
    return {
        title + f" ({start // most + 1})" * (len(series) > most): dict(
            itertools.islice(series.items(), start, start + most)
        )
        for title, series in panels.items()
        for start in range(0, len(series), most)
    }


def _remark(run: Run) -> str:
    """Mark a run whose recipe sets `transductive`. Clustering always is, and gets no mark."""
    return " (transductive)" * bool(run.settings.get("transductive"))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 10 else f"{value:,.0f}"
