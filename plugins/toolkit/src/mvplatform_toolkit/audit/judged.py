"""The entries on which an audit can have an opinion. The others are named, and not listed."""

import numpy as np

from mvplatform import Dataset
from mvplatform.data import some


def judged_entries(data: Dataset, held_out: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A (rows, labels) mask, and a sentence for each reason to leave entries out.

    A label needs examples in two groups: one to be held out, and one for the fit to learn from.
    """
    labels = data.labels
    assert labels
    groups = np.arange(len(data)) if data.groups is None else data.groups
    unit = "row" if data.groups is None else "group or set of copies"

    def groups_with(entries: np.ndarray) -> np.ndarray:
        return np.array([len(np.unique(groups[column])) for column in entries.T])

    positives, negatives = groups_with(labels.values), groups_with(labels.known & ~labels.values)
    if labels.kind == "classes":
        reasons = {f"classes with only one {unit}": positives == 1}
        judged = ~labels.values[:, positives == 1].any(1, keepdims=True)
    else:
        reasons = {
            "labels with no positive": positives == 0,
            "labels with no negative": (positives > 0) & (negatives == 0),
            f"labels that are positive in only one {unit}": (positives == 1) & (negatives > 0),
            f"labels that are negative in only one {unit}": (positives > 1) & (negatives == 1),
        }
        judged = (positives > 1) & (negatives > 1)
    remarks = [
        f"Not judged ({reason}): {', '.join(map(repr, np.array(labels.names)[which].tolist()))}."
        for reason, which in reasons.items()
        if which.any()
    ]
    if not held_out.all():
        remarks.append(
            f"Not judged (rows that the fit needed for a rare view): {some(data.ids[~held_out])}."
        )
    return np.broadcast_to(judged & held_out[:, None], labels.known.shape), remarks
