"""SIP, NAIM3L, GLOCAL, DM2L, CDMM and LVSL against their authors' code, with their times."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import corel5k, main, spread, table, timed, timed_run

import mvplatform
from mvplatform import Context, Dataset, Metric, Model, Pipeline, Source, resolve

CLASSICAL = ("naim3l", "glocal", "dm2l", "cdmm", "lvsl")
METRICS = {"ap": "AP", "one_minus_rl": "1-RL", "auc": "AUC"}
ON_EMOTIONS = {
    "`naim3l`": {"use": "naim3l", "transforms": ["standardize", "normalize"]},
    "`glocal`": {"use": "glocal"},
    "`dm2l`": {"use": "dm2l"},
    "`dm2l`, kernel form": {"use": "dm2l", "form": "kernel"},
    "`cdmm`": {"use": "cdmm"},
    "`lvsl`": {"use": "lvsl"},
}


def emotions(folder: Path) -> None:
    """The first 400 songs train. The mask hides label (i, j) where 3 divides i + j."""
    data = resolve(Source, {"use": "file", "path": str(folder / "emotions.mat")}).build().load()
    train, test = data.take(np.arange(400)), data.take(np.arange(400, len(data)))
    assert train.labels
    known = np.indices(train.labels.values.shape).sum(0) % 3 > 0
    masked = replace(train, labels=replace(train.labels, known=known))
    table(
        ["Model", "AP", "AP, masked"],
        (
            [name, *(f"{_test_ap(model, rows, test):.3f}" for rows in (train, masked))]
            for name, model in ON_EMOTIONS.items()
        ),
    )


def _test_ap(model: dict[str, Any], train: Dataset, test: Dataset) -> float:
    assert test.labels
    context, labels = Context(0, torch.device("cpu")), len(test.labels.names)
    fitted = Pipeline.fit(resolve(Model, model), "multilabel", labels, train, context)
    outcome = fitted.model.shape.rules.outcome(fitted.predict(test), test.labels)
    return resolve(Metric, "ap").build().measure(outcome)


def fold(folder: Path) -> None:
    """The five classical methods on fold 0 of four-view Corel5k."""
    _scores([f"{name}_corel5k" for name in CLASSICAL], seeds=[0], **corel5k(folder))


def folds(folder: Path) -> None:
    """The same on all five folds."""
    _scores([f"{name}_corel5k" for name in CLASSICAL], **corel5k(folder))


def sip(folder: Path) -> None:
    """SIP's 200 epochs on fold 0."""
    result, timing = timed_run("sip_corel5k", seeds=[0], **corel5k(folder))
    trial, epochs = result.trials[0], (10, 30, 60, 100)
    curve = {step: ap for step, name, ap in trial.curves if name == "validation"}
    scores = [*(curve[epoch] for epoch in epochs), result.metrics["ap"]["mean"]]
    table(
        [*(f"Epoch {epoch}" for epoch in epochs), "Test AP", "Epoch kept", "Time"],
        [[*(f"{ap:.3f}" for ap in scores), trial.record["chosen"]["epoch"], str(timing)]],
    )


def epoch(folder: Path) -> None:
    """An epoch of SIP with its validation: the difference between fits of one and of six."""
    seconds = []
    with timed() as timing:
        for epochs in (1, 1, 6):  # The first fit also pays for imports and transforms.
            options = {"set": {"model.train.epochs": epochs}, **corel5k(folder)}
            result = mvplatform.run("sip_corel5k", seeds=[0], device="cpu", **options)
            seconds.append(result.summary["seconds"]["fit"]["mean"])
    units = (seconds[2] - seconds[1]) / 5 / timing.unit
    table(["Units an epoch", "Precision"], [[f"{units:.1f}", result.trials[0].record["precision"]]])


def _scores(recipes: list[str], **options: Any) -> None:
    def rows() -> Iterator[list[str]]:
        for recipe in recipes:
            result, timing = timed_run(recipe, **options)
            scores = (spread(result.metrics[name]["values"]) for name in METRICS)
            yield [f"`{recipe}`", *scores, str(timing)]

    table(["Recipe", *METRICS.values(), "Time a fold"], rows())


if __name__ == "__main__":
    main(__doc__, {"emotions": emotions, "fold": fold, "folds": folds, "sip": sip, "epoch": epoch})
