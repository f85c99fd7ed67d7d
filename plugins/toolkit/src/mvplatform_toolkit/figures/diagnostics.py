"""The named arrays that a model's parts expose, each drawn by its shape."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize

from mvplatform_toolkit.compare.comparison import spread
from mvplatform_toolkit.compare.names import words
from mvplatform_toolkit.compare.results import Run
from mvplatform_toolkit.figures.panels import Drawn, colour, panelled

_MAX_NAMED = 24
_PER_VIEW = ("view_", "walk_")


def of_run(run: Run, title: str = "") -> Drawn:
    """Draw scalars and vectors as means over the seeds, and the matrices of the first seed."""
    seeds = [arrays for seed, _ in run.draws if (arrays := run.stored.diagnostics(seed))]
    if not seeds:
        return
    first, labels = seeds[0], run.stored.outputs(run.draws[0][0])
    arrays = {name: a for name, a in first.items() if a.size and not name.startswith("embedding")}

    def over_seeds(name: str) -> np.ndarray:
        alike = (s[name] for s in seeds if name in s and s[name].shape == first[name].shape)
        return np.stack(list(alike), -1).astype(float)

    if scalars := {name: over_seeds(name) for name, array in arrays.items() if array.ndim == 0}:
        yield from _bars(
            "estimates", {words(name): values for name, values in scalars.items()}, title
        )
    for name, array in arrays.items():
        if array.ndim == 1:
            names = _names(len(array), run.views if name.startswith(_PER_VIEW) else labels)
            yield from _bars(name, dict(zip(names, over_seeds(name), strict=True)), title)
        elif array.ndim == 2:
            yield from _matrix(
                name, array, run.views if name.startswith(_PER_VIEW) else labels, title
            )


def _names(count: int, candidates: list[str]) -> list[str]:
    fits = len(set(candidates)) == len(candidates) == count
    return candidates if fits else [str(number) for number in range(count)]


def _bars(name: str, values: dict[str, np.ndarray], title: str) -> Drawn:
    def draw(axes: Axes, bars: dict[str, np.ndarray]) -> None:
        means, deviations = np.array([spread(seeds) for seeds in bars.values()]).T
        axes.barh(range(len(bars)), means, 0.62, color=colour(0), alpha=0.6, xerr=deviations)
        if len(bars) <= _MAX_NAMED:
            axes.set_yticks(range(len(bars)), list(bars))
        axes.invert_yaxis()
        axes.grid(axis="x")

    height = 0.7 + 0.22 * min(len(values), _MAX_NAMED)
    yield from panelled(name, {words(name): values}, draw, (3.3, height + 0.3 * bool(title)), title)


def _matrix(name: str, matrix: np.ndarray, candidates: list[str], heading: str) -> Drawn:
    """A large square matrix also gets a panel of the rows with its largest off-diagonal entries."""
    rows, columns = (np.array(_names(size, candidates)) for size in matrix.shape)
    title, closer = words(name), {}
    if len(rows) == len(columns) > 1:
        diagonal = matrix.diagonal()
        apart = np.abs(matrix - np.diag(diagonal))
        if diagonal.min() > apart.max() > 0:  # It would take the whole colour scale.
            matrix = np.where(np.eye(len(rows)), np.nan, matrix)
            ends = dict.fromkeys(f"{end:.2g}" for end in (diagonal.min(), diagonal.max()))
            title += f" (diagonal, in grey: {' to '.join(ends)})"
        if len(rows) > _MAX_NAMED:
            top = np.argsort(-np.maximum(apart.max(0), apart.max(1)), kind="stable")[:_MAX_NAMED]
            closer["its largest off-diagonal entries"] = matrix[top][:, top], rows[top], rows[top]

    def draw(axes: Axes, panel: tuple[np.ndarray, ...]) -> None:
        values, *names = panel
        norm, colours = (CenteredNorm(), "RdBu") if (values < 0).any() else (Normalize(0), "Blues")
        palette = colormaps[colours].with_extremes(bad="0.6")
        image = axes.imshow(values, palette, norm, aspect="auto", interpolation="nearest")
        axes.figure.colorbar(image, ax=axes)
        for side, ticks, turn in zip((axes.yaxis, axes.xaxis), names, (0, 90), strict=True):
            if len(ticks) <= _MAX_NAMED:
                side.set_ticks(range(len(ticks)), ticks, size="small", rotation=turn)

    yield from panelled(name, {title: (matrix, rows, columns)} | closer, draw, (3.4, 3.1), heading)
