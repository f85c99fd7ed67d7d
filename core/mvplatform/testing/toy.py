"""Small generated data with a signal that any working method finds. It measures nothing."""

from collections.abc import Sequence

import numpy as np

from mvplatform import Dataset, Task, TaskName, View
from mvplatform.components.task import find_task


def toy_data(
    task: TaskName | Task = "multilabel",
    rows: int = 120,
    views: Sequence[int] = (6, 9, 4),
    outputs: int = 4,
    missing: float = 0.3,
    informative: Sequence[int] | None = None,
    seed: int = 0,
) -> Dataset:
    """Generate a small data set for tests, in which each view is a noisy image of the labels.

    `views` gives the views' widths. If `informative` lists view numbers, the other views are pure
    noise. Each view is absent from about the share `missing` of the rows, and every row keeps one.
    """
    rng = np.random.default_rng(seed)
    one_hot = (rng.permutation(rows) % outputs)[:, None] == np.arange(outputs)
    labels = find_task(task).example(one_hot, rng)
    cause = (
        labels.values
        if labels.values.dtype == bool and labels.values.shape == one_hot.shape
        else one_hot
    )
    present = rng.random((rows, len(views))) >= missing
    bare = np.flatnonzero(~present.any(1))
    present[bare, rng.integers(len(views), size=len(bare))] = True
    made = []
    for number, width in enumerate(views):
        signal = cause @ rng.normal(size=(outputs, width))
        carries = informative is None or number in informative
        features = 2 * signal * carries + 0.5 * rng.normal(size=(rows, width))
        observed = np.flatnonzero(present[:, number])
        made.append(View(f"view{number}", features[observed].astype(np.float32), observed))
    return Dataset(np.arange(rows), tuple(made), labels)
