"""What a data set holds, and what in it deserves a look before training."""

from typing import Any

import numpy as np
import xxhash

from mvplatform.data.dataset import Dataset, Labels, View

_BLOCK_CELLS = 1 << 20


def summarise(data: Dataset) -> dict[str, Any]:
    """Plain values, as `mvp inspect --json` prints them."""
    labels, present = data.labels, data.present.astype(np.float64)
    hashes = np.zeros((len(data), len(data.views)), np.uint64)
    details = {}
    for number, view in enumerate(data.views):
        hashes[view.rows, number] = _row_hashes(view)
        details[view.name] = _view_details(view, hashes[view.rows, number])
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
        "fingerprint": data.fingerprint,
    }


def _row_hashes(view: View) -> np.ndarray:
    values, digest = view.values, xxhash.xxh3_64_intdigest
    if view.is_sparse:
        spans = map(slice, values.indptr[:-1], values.indptr[1:])
        hashes = [digest(values.indices[at].tobytes() + values.data[at].tobytes()) for at in spans]
    else:
        step = max(1, _BLOCK_CELLS // max(1, view.features))
        blocks = (values[start : start + step] for start in range(0, len(values), step))
        hashes = [digest(row.data) for block in blocks for row in np.ascontiguousarray(block)]
    return np.array(hashes, np.uint64)


def _view_details(view: View, hashes: np.ndarray) -> dict[str, Any]:
    values = view.values
    cells = values.data if view.is_sparse else values
    names = view.columns or range(view.features)
    if not len(view.rows):
        constant = np.zeros(view.features, bool)
    elif view.is_sparse:
        constant = (values.max(0).toarray() == values.min(0).toarray()).ravel()
    else:
        constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    return {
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
        "positive": labels.values.sum(0).tolist(),
        "unknown": (~labels.known).sum(0).tolist(),
        "unlabelled_rows": int((~labels.labelled).sum()),
    }
