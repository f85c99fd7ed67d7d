"""What a data set holds, and what in it deserves a look before training."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mvplatform.data.copies import row_hashes
from mvplatform.data.dataset import Dataset, Labels, View


def summarise(data: Dataset) -> dict[str, Any]:
    """Describe a data set in plain values, as `mvp inspect --json` prints them."""
    labels, present = data.labels, data.present.astype(np.float64)
    hashes = row_hashes(data)
    details = {v.name: _view_details(v, hashes[v.rows, at]) for at, v in enumerate(data.views)}
    return {
        "samples": len(data),
        "views": [
            {"name": view.name, "features": view.features, "observed": len(view.rows)}
            for view in data.views
        ],
        "labels": {"kind": labels.kind, "count": len(labels.names)} if labels else None,
        "complete_samples": int(data.present.all(1).sum()),
        "overlap": (present.T @ present).astype(int).tolist(),
        "duplicate_rows": len(data) - len(set(map(bytes, hashes))),
        "view_details": details,
        "label_details": _label_details(labels) if labels else None,
        "groups": None if data.groups is None else len(np.unique(data.groups)),
        "decisions": asdict(data.decisions),
        "fingerprint": data.fingerprint,
    }


def _view_details(view: View, hashes: np.ndarray) -> dict[str, Any]:
    # Of a raw view, only the repeats are of interest.
    values = view.values if view.kind == "numbers" else hashes[:, None].repeat(view.features, 1)
    cells = values.data if view.is_sparse else values
    names = view.columns or range(view.features)
    if not len(view.rows):
        constant = np.zeros(view.features, bool)
    elif view.is_sparse:
        constant = (view.values.max(0).toarray() == view.values.min(0).toarray()).ravel()
    else:
        constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    return {
        "kind": view.kind,
        "sparse": view.is_sparse,
        "blank_cells": int(np.isnan(cells).sum()),
        "infinite_cells": int(np.isinf(cells).sum()),
        "text_columns": {names[at]: len(texts) for at, texts in view.categories.items()},
        "constant_columns": [names[at] for at in np.flatnonzero(constant)],
        "zero_rows": int(((values != 0).sum(1) == 0).sum()),
        "duplicate_rows": len(hashes) - len(set(hashes.tolist())),
    }


def _label_details(labels: Labels) -> dict[str, Any]:
    return {
        "names": list(labels.names),
        "positive": (labels.values > 0).sum(0).tolist(),
        "mean": (labels.values.sum(0) / np.maximum(1, labels.known.sum(0))).tolist(),
        "unknown": (~labels.known).sum(0).tolist(),
        "unlabelled_rows": int((~labels.labelled).sum()),
    }
