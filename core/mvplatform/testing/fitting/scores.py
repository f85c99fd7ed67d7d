"""Comparing a fit's scores with chance, and with those of its saved form."""

import tempfile
from pathlib import Path

import numpy as np

from mvplatform import TrainedModel, load
from mvplatform.evaluation.trial import Trial
from mvplatform.records.files import write
from mvplatform.testing.subject import Subject, require

_TOLERANCE = 1e-3


def reloaded(subject: Subject, model: TrainedModel, device: str) -> TrainedModel:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "model"), model.files())
        return load(folder, device, subject.plugins)


def require_same(first: np.ndarray, second: np.ndarray, when: str) -> None:
    gap = np.abs(first - second).max()
    require(gap <= _TOLERANCE * max(1, np.abs(second).max()), f"scores differ by {gap:.3g} {when}")


def gain(subject: Subject, scores: dict[str, float], chance: dict[str, float]) -> tuple[str, float]:
    """The task's first metric, and its lead on chance. A loss counts as a share of chance's."""
    name, score = next(iter(scores.items()))
    floor = chance.get(name, 0.3)
    higher = subject.registry.find("metrics", name).higher_is_better
    return name, score - floor if higher else 1 - score / floor


def require_signal(subject: Subject, trial: Trial, when: str) -> None:
    name, lead = gain(subject, trial.record["metrics"], trial.record.get("prior", {}))
    require(lead > 0.15, f"{name} is only {lead:.2f} better than chance {when}")
