"""The columns that a served model takes and gives: `<view>.<column>`, and those of predictions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from mvplatform.data.dataset import View
    from mvplatform.data.schema import ViewSchema
    from mvplatform.evaluation.plan import Plan

_SAMPLE_ROWS = 100


def column_names(view: ViewSchema) -> dict[str, str]:
    """Each column's name in a data frame of all views, and its name or number in its own view."""
    return {f"{view.name}.{x}": str(x) for x in view.columns or range(view.features)}


def interface(plan: Plan) -> dict[str, list[tuple[str, str]]]:
    """The name and the MLflow type of each of the `inputs` and the `outputs`."""
    schemas = [plan.inputs.schema.views[at] for at in plan.inputs.selected]
    inputs = [
        column
        for schema, view in zip(schemas, plan.data.views, strict=True)
        for column in zip(column_names(schema), _types(view), strict=True)
    ]
    columns = plan.task.columns(plan.names, np.zeros((1, len(plan.names)), np.float32))
    outputs = [(name, _type(np.asarray(values))) for name, values in columns.items()]
    return {"inputs": inputs, "outputs": outputs}


def _types(view: View) -> list[str]:
    if view.kind != "numbers":
        return ["image" if view.kind == "images" else "string"] * view.features
    rows: Any = view.values[:_SAMPLE_ROWS]
    fractions = (np.asarray(rows.toarray() if view.is_sparse else rows, float) % 1 > 0).any(0)
    # Whole numbers come as int64, or as float64 beside a blank. No type of MLflow's takes both.
    return [
        "string" if at in view.categories else "double" if fractions[at] else "any"
        for at in range(view.features)
    ]


def _type(values: np.ndarray) -> str:
    return {"f": "float", "i": "long", "b": "boolean"}.get(values.dtype.kind, "string")
