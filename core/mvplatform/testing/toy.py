"""Small generated data with a signal that any working method finds. It measures nothing."""

from collections.abc import Sequence

import numpy as np

from mvplatform import Dataset, Labels, TaskName, View


def toy_data(
    task: TaskName = "multilabel",
    rows: int = 120,
    views: Sequence[int] = (6, 9, 4),
    outputs: int = 4,
    missing: float = 0.3,
    informative: Sequence[int] | None = None,
    seed: int = 0,
) -> Dataset:
    """Views of these widths, each a noisy image of the labels, or pure noise if not `informative`.

    Each view is missing from about that share of the rows, and every row keeps one.
    """
    rng = np.random.default_rng(seed)
    names = tuple(f"label{number}" for number in range(outputs))
    labels = Labels.from_classes(rng.permutation(rows) % outputs, names)
    if task == "multilabel":
        values = labels.values | (rng.random((rows, outputs)) < 0.15)
        labels = Labels("multilabel", names, values, np.ones_like(values))
    present = rng.random((rows, len(views))) >= missing
    bare = np.flatnonzero(~present.any(1))
    present[bare, rng.integers(len(views), size=len(bare))] = True
    made = []
    for number, width in enumerate(views):
        signal = labels.values @ rng.normal(size=(outputs, width))
        carries = informative is None or number in informative
        features = 2 * signal * carries + 0.5 * rng.normal(size=(rows, width))
        observed = np.flatnonzero(present[:, number])
        made.append(View(f"view{number}", features[observed].astype(np.float32), observed))
    return Dataset(np.arange(rows), tuple(made), labels)
