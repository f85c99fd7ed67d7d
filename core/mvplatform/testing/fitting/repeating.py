"""Checks that a model gives the same scores again."""

import numpy as np

from mvplatform.testing.fitting.scores import reloaded, require_same
from mvplatform.testing.subject import Subject, require


def repeats_with_its_seed(subject: Subject) -> None:
    first, second = (subject.trial(subject.data()) for _ in range(2))
    require(np.array_equal(first.scores, second.scores), "one seed gave two different results")


def survives_save_and_load(subject: Subject) -> None:
    data, fitted = subject.data(seed=1, rows=30), subject.usual.model
    require_same(
        reloaded(subject, fitted, "cpu").predict(data), fitted.predict(data), "after loading"
    )


def scores_rows_independently(subject: Subject) -> None:
    data, model = subject.data(seed=1, rows=30), subject.usual.model
    together = model.predict(data)
    require(np.array_equal(together, model.predict(data)), "predicting twice gave two results")
    alone = np.concatenate([model.predict(data.take(np.array([row]))) for row in range(6)])
    require_same(alone, together[:6], "alone and in a batch")
