"""Generated data for the recipes of new plugins that the packaged sets cannot serve."""

import json

import numpy as np

from mvplatform.records.csv_text import rows_csv

_ROWS = 200


def sample_files(kind: str, name: str) -> dict[str, bytes]:
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, _ROWS, 3)).round(3)
    signal = a[:, 0] + b[:, 0]
    if kind == "task":
        tables = {"a": a, "b": b, "labels": rng.poisson(np.exp(1 + signal / 2))[:, None]}
        return {
            f"sample/{table}.csv": rows_csv(
                ["id", *(f"{table}{at}" for at in range(values.shape[1]))],
                ([row, *cells] for row, cells in enumerate(values.tolist())),
            )
            for table, values in tables.items()
        }
    if kind == "reader":
        samples = (
            {"id": row, "label": "high" if signal[row] > 0 else "low", "a": a[row].tolist()}
            | ({"b": b[row].tolist()} if row % 4 else {})
            for row in range(_ROWS)
        )
        return {f"sample.{name}": "".join(json.dumps(x) + "\n" for x in samples).encode()}
    return {}
