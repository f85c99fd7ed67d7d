"""Clustering."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from mvplatform import Dataset, Labels, Task, UserError
from mvplatform.builtin.tasks.reports import label_names

COLLAPSED_SHARE = 0.9


class Clustering(Task):
    """Groups similar samples. The model sees no labels, and any classes only score the result."""

    name = "clustering"
    target_kind = "none"
    metrics = ("acc", "nmi", "ari")
    default_loss = None
    default_model = "kernel_clustering"
    priority = -1

    def suits(self, labels: Labels | None) -> bool:
        return True

    def targets(self, labels: Labels | None) -> Labels | None:
        return labels if labels and labels.kind == "classes" else None

    def output_names(self, data: Dataset, clusters: int | None) -> tuple[str, ...]:
        clusters = clusters or (len(data.labels.names) if data.labels else None)
        if clusters is None:
            return ()
        if clusters > len(data):
            raise UserError(f"{clusters} clusters cannot be made of {len(data)} rows.")
        return tuple(map(str, range(clusters)))

    def link(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def columns(self, names: Sequence[str], scores: np.ndarray) -> dict[str, np.ndarray]:
        return {"cluster": scores.argmax(1) if scores.size else np.zeros(0, int)}

    def scores(self, names: Sequence[str], columns: Mapping[str, np.ndarray]) -> np.ndarray:
        count = len(names) or int(columns["cluster"].max()) + 1
        return np.asarray(columns["cluster"][:, None] == np.arange(count), float)

    def findings(self, scores: np.ndarray) -> dict[str, Any]:
        """It has collapsed if one cluster holds 90% of the rows, or half of them are empty."""
        clusters = scores.shape[1]
        sizes = np.bincount(scores.argmax(1), minlength=clusters)
        empty = int((sizes == 0).sum())
        crowded = clusters > 1 and sizes.max() >= COLLAPSED_SHARE * len(scores)
        collapsed = bool(crowded or 2 * empty >= clusters)
        return {"clusters": {"sizes": sizes.tolist(), "empty": empty, "collapsed": collapsed}}

    def summary(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        reports = [record["clusters"] for record in records]
        return {"collapsed": any(report["collapsed"] for report in reports), "clusters": reports}

    def remarks(self, summary: Mapping[str, Any]) -> Iterator[str]:
        for number, report in enumerate(summary["clusters"]):
            if report["collapsed"] or report["empty"] or not (number or summary["metrics"]):
                state = "collapsed, " if report["collapsed"] else ""
                state += f"{report['empty']} empty, " if report["empty"] else ""
                yield f"Seed {summary['seeds'][number]}: {state}cluster sizes {report['sizes']}"
        if not summary["metrics"]:
            yield "The data has no classes, so there are no scores."

    def example(self, signal: np.ndarray, rng: np.random.Generator) -> Labels:
        return Labels.from_classes(signal.argmax(1), label_names(signal))
