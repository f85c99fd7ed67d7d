"""A model's representation of the rows, laid out in two dimensions by t-SNE."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

import mvplatform
from mvplatform import Labels, UserError
from mvplatform_toolkit.compare.results import Run
from mvplatform_toolkit.figures.panels import Drawn, panelled

_MAX_ROWS = 2000
_MAX_NAMED = 20
_MAX_LABELS = 9


def of_run(run: Run, title: str = "") -> Drawn:
    """The first seed's embedding. Clustering saves it, and other tasks compute it from the data."""
    seed = run.draws[0][0]
    if "embedding" in (arrays := run.stored.diagnostics(seed)):
        return _clusters(arrays, title)
    from mvplatform.evaluation import plan_of

    plan = plan_of(run.stored)
    # A cross-validation keeps only the fit on all rows.
    is_refit = bool(run.stored.record and run.stored.record.folds > 1)
    rows = plan.protocol(seed).all_rows() if is_refit else plan.rows(seed).test
    rows = rows.take(np.linspace(0, len(rows) - 1, min(len(rows), _MAX_ROWS)).astype(int))
    pipeline = mvplatform.load(f"{run.stored.folder}/seed-{seed}", "cpu").pipeline
    points = pipeline.embed(rows) if pipeline.model.scores_new_rows else None
    if points is None or not rows.labels:
        raise UserError(f"The model {run.model!r} gives no representation of the rows.")
    return _labelled(_laid_out(points), rows.labels, "training" if is_refit else "test", title)


def _laid_out(points: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    points = points.reshape(len(points), -1)
    # t-SNE needs several distinct rows.
    if points.shape[1] > 2 and len(points) > 4 and np.ptp(points, axis=0).any():
        points = TSNE(perplexity=min(30, len(points) / 4), random_state=0).fit_transform(points)
    return points[:, [0, -1]]


def _clusters(arrays: dict[str, np.ndarray], title: str) -> Drawn:
    """One layout, coloured by cluster and by class. Matched pairs share a colour."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import confusion_matrix

    points, clusters = _laid_out(arrays["embedding"]), arrays["embedding_clusters"]
    panels = {"clusters": clusters}
    if (classes := arrays.get("embedding_classes")) is not None:
        numbers = np.arange(max(clusters.max(), classes.max()) + 1)
        _, matched = linear_sum_assignment(-confusion_matrix(clusters, classes, labels=numbers))
        panels = {"clusters": matched[clusters], "classes": classes}
    count = max(groups.max() for groups in panels.values()) + 1

    def draw(axes: Axes, groups: np.ndarray) -> None:
        _scatter(axes, points, groups, count)

    yield from panelled("clusters", panels, draw, (3.3, 3.2), title)


def _labelled(points: np.ndarray, labels: Labels, part: str, title: str) -> Drawn:
    """Colour each row by its class, its first target, or the rarest shown label that it has."""

    def draw(axes: Axes, _: None) -> None:
        if labels.values.dtype != bool:
            values = np.where(labels.known[:, 0], labels.values[:, 0], np.nan)
            palette = colormaps["viridis"].with_extremes(bad="0.8")
            dots = axes.scatter(
                points[:, 0], points[:, 1], _dot(points), values, cmap=palette, **_DOTS
            )
            axes.figure.colorbar(dots, ax=axes, label=labels.names[0], shrink=0.8)
            axes.set_axis_off()
            return
        shown = np.arange(len(labels.names))
        if labels.kind != "classes":
            shown = np.argsort(-labels.frequencies, kind="stable")[:_MAX_LABELS][::-1]
        has = labels.values[:, shown]
        groups = np.where(has.any(1), has.argmax(1), -1)
        names = {at: labels.names[shown[at]] for at in np.unique(groups[groups >= 0]).tolist()}
        _scatter(axes, points, groups, len(shown), names if len(names) <= _MAX_NAMED else None)

    yield from panelled("embedding", {f"{part} rows": None}, draw, (3.3, 3.0), title)


_DOTS: dict = {"linewidths": 0, "rasterized": True, "plotnonfinite": True}


def _dot(points: np.ndarray) -> float:
    return float(np.clip(4000 / len(points), 4, 16))


def _scatter(
    axes: Axes, points: np.ndarray, groups: np.ndarray, count: int, names: dict | None = None
) -> None:
    """The group -1 is grey."""
    palette = colormaps["tab10" if count <= 10 else "tab20" if count <= 20 else "turbo"]
    palette = (palette.resampled(count) if count > 20 else palette).with_extremes(under="0.8")
    axes.scatter(points[:, 0], points[:, 1], _dot(points), palette(groups), **_DOTS)
    for group, name in (names or {}).items():
        axes.plot([], [], "o", color=palette(group), gid=name)
    axes.set_axis_off()
