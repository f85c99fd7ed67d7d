"""Checks of tasks and metrics."""

from dataclasses import replace

import numpy as np
import torch

from mvplatform.testing.subject import Subject, require


def owns_its_scores(subject: Subject) -> None:
    """Its link, its baseline and its columns agree on the number of outputs, and can be undone."""
    task, data = subject.rules, subject.data()
    require(task.suits(data.labels), "it does not suit its own example")
    labels = task.targets(data.labels)
    names = task.output_names(replace(data, labels=labels), None)
    scores = task.link(torch.randn(5, len(names), generator=torch.Generator().manual_seed(0)))
    columns = task.columns(names, scores.numpy())
    again = task.columns(names, task.scores(names, columns))
    require(
        all(np.allclose(x, again[name]) for name, x in columns.items()),
        "`scores` does not undo `columns`",
    )
    if task.supervised and labels:
        require(
            task.baseline(labels).shape == (len(names),), "its baseline is not one score an output"
        )
        require(
            torch.allclose(task.link(task.unlink(scores)), scores, atol=1e-4),
            "`unlink` does not undo `link`",
        )


def prefers_the_truth(subject: Subject) -> None:
    truth, metric = subject.data().labels, subject.spec.build()
    assert truth
    ideal = subject.rules.ideal(truth)
    noise = np.random.default_rng(0).random(ideal.shape, dtype=np.float32)
    right, wrong, tied = (
        metric.measure(subject.rules.outcome(scores, truth))
        for scores in (0.6 * ideal + 0.4 * noise, noise, np.zeros_like(noise))
    )
    require(np.isfinite([right, wrong, tied]).all(), "a value is not finite")
    require(right > wrong if metric.higher_is_better else right < wrong, "noise beats the truth")
