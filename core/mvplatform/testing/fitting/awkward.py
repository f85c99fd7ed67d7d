"""Checks that a model takes data of awkward shapes."""

from dataclasses import replace

import numpy as np
import torch

from mvplatform import UserError, plan_for
from mvplatform.evaluation.trial import refit
from mvplatform.testing.subject import Subject, require


def takes_one_to_seven_views(subject: Subject) -> None:
    for count in (1, 2, 7):
        data = subject.data(views=[5] * count)
        if count >= subject.component.min_views:
            subject.trial(data)


def needs_no_complete_sample(subject: Subject) -> None:
    data = subject.data(views=[4] * 6, missing=0)
    subject.trial(data.keep_views((np.arange(len(data))[:, None] + np.arange(6)) % 6 < 3))


def takes_degenerate_data(subject: Subject) -> None:
    """Duplicate rows, a constant column, a view of three rows, and batches of two or three."""
    data = subject.data(rows=41, missing=0)
    values = data.views[0].values.copy()
    values[:15], values[:, 0] = values[0], 1
    data = replace(data, views=(replace(data.views[0], values=values), *data.views[1:]))
    present = np.ones((len(data), 3), dtype=bool)
    present[5:, 2] = False
    data = data.keep_views(present)
    subject.trial(data)
    if subject.is_gradient:
        # A clustering whose head has not been trained yet would be refused.
        epochs = 1 if subject.rules.supervised else subject.latest_start + 1
        try:
            subject.trial(data, model={"train": {"batch_size": 2} | subject.short_schedule(epochs)})
        except UserError as error:
            require(
                "batch_size" in str(error), f"small batches were refused without cause: {error}"
            )


def refits_without_validation(subject: Subject) -> None:
    data = subject.data()
    plan = plan_for(subject.recipe(quick=False), data=data, plugins=subject.plugins)
    refit(plan, subject.usual.record, torch.device("cpu")).predict(data)
    if subject.rules.supervised:
        subject.trial(data, split={"validation": 0.0})
