"""Checks of a model, or of a part inside a small network, through whole runs."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import torch

from mvplatform import Batch, Dataset, TrainedModel, UserError, load, plan_for
from mvplatform.evaluation.trial import Trial, refit
from mvplatform.records.files import write
from mvplatform.testing.subject import CheckFunction, Subject, require

_TOLERANCE = 1e-3


def learns_a_clear_signal(subject: Subject) -> None:
    _require_signal(subject, subject.usual, "on clearly separated data")


def repeats_with_its_seed(subject: Subject) -> None:
    first, second = (subject.trial(subject.data()) for _ in range(2))
    require(np.array_equal(first.scores, second.scores), "one seed gave two different results")


def does_not_fit_held_out_rows(subject: Subject) -> None:
    """The platform withholds hidden values and test rows. Validation rows may only select."""
    if not subject.rules.supervised:
        raise SkipTest("its task holds no row out")
    # Features of pure noise can give the validation rows' labels only if those were fitted.
    noise = subject.data(rows=200, views=[100, 100], missing=0, informative=[])
    record = subject.trial(noise, quick=False, split={"train": 0.4, "validation": 0.45}).record
    if record["validation"]:
        name, gain = _gain(subject, record["validation"], record["prior"])
        tested = _gain(subject, record["metrics"], record["prior"])[1]
        require(
            min(gain, gain - tested) < 0.25,
            f"on noise, its validation {name} is {gain:.2f} above chance",
        )
    if not subject.is_gradient:
        return
    data, last_epoch = subject.data(), {"train": {"validate_every": 10**6}}
    plan = plan_for(subject.recipe(), data=data, plugins=subject.plugins)
    held_out = ~np.isin(data.ids, plan.rows(0).train.ids)
    views = [replace(v, values=v.values + 9 * held_out[v.rows, None]) for v in data.views]
    first, second = (
        subject.trial(rows, model=last_epoch).model.predict(data)
        for rows in (data, replace(data, views=tuple(views)))
    )
    require(np.array_equal(first, second), "the features of held-out rows changed an inductive fit")


def ignores_unknown_labels(subject: Subject) -> None:
    """An unknown label is not a negative one: hiding most labels must not pull the scores down."""
    if subject.rules.target_kind != "multilabel":
        raise SkipTest("only multi-label data has single unknown entries")
    hide = [{"use": "missing_labels", "rate": 0.7}]
    scores = subject.trial(subject.data(rows=200), quick=False, corruptors=hide).scores
    ratio = scores.mean() / subject.usual.scores.mean()
    require(ratio > 0.6, f"with 70% of labels unknown, the mean score fell to {ratio:.0%}")


def takes_one_to_seven_views(subject: Subject) -> None:
    for count in (1, 2, 7):
        data = subject.data(views=[5] * count)
        if count >= subject.component.min_views:
            subject.trial(data)


def uses_its_last_view(subject: Subject) -> None:
    """Only the last of seven views has a signal; in clustering, which needs agreement, two have."""
    informative = [6] if subject.rules.supervised else [5, 6]
    data = subject.data(
        views=[2, 2, 2, 2, 2, 12, 12], missing=0.05, informative=informative, rows=200
    )
    _require_signal(
        subject, subject.trial(data, quick=False), "with a signal in its last view alone"
    )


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
        try:
            subject.trial(data, model={"train": {"batch_size": 2} | subject.short_schedule(1)})
        except UserError as error:
            require(
                "batch_size" in str(error), f"small batches were refused without cause: {error}"
            )


def trains_every_parameter(subject: Subject) -> None:
    if not subject.is_gradient:
        raise SkipTest("it is not fitted by gradients")
    model: Any = subject.usual.model.pipeline.model
    reached: set[str] = set()
    original = type(model).loss_terms

    def watched(self: Any, batch: Batch, epoch: int) -> Any:
        terms = original(self, batch, epoch)
        total = sum(terms.values())
        if isinstance(total, torch.Tensor) and total.requires_grad:
            named = {name: p for name, p in self.named_parameters() if p.requires_grad}
            found = torch.autograd.grad(
                total, list(named.values()), retain_graph=True, allow_unused=True
            )
            reached.update(
                name for name, gradient in zip(named, found, strict=True) if gradient is not None
            )
        return terms

    with patch.object(type(model), "loss_terms", watched):
        subject.trial(subject.data(), quick=subject.component.kind != "models")
    idle = {name for name, p in model.named_parameters() if p.requires_grad} - reached
    require(not idle, f"no gradient reaches {sorted(idle)[:5]}")


def survives_save_and_load(subject: Subject) -> None:
    data, fitted = subject.data(seed=1, rows=30), subject.usual.model
    _require_same(
        _reloaded(subject, fitted, "cpu").predict(data), fitted.predict(data), "after loading"
    )


def scores_rows_independently(subject: Subject) -> None:
    data, model = subject.data(seed=1, rows=30), subject.usual.model
    together = model.predict(data)
    require(np.array_equal(together, model.predict(data)), "predicting twice gave two results")
    alone = np.concatenate([model.predict(data.take(np.array([row]))) for row in range(6)])
    _require_same(alone, together[:6], "alone and in a batch")


def runs_transductively(subject: Subject) -> None:
    if not subject.rules.supervised:
        raise SkipTest("its task is always transductive")
    _require_signal(
        subject, subject.trial(subject.data(), quick=False, transductive=True), "transductively"
    )


def refits_without_validation(subject: Subject) -> None:
    data = subject.data()
    plan = plan_for(subject.recipe(quick=False), data=data, plugins=subject.plugins)
    refit(plan, subject.usual.record, torch.device("cpu")).predict(data)
    if subject.rules.supervised:
        subject.trial(data, split={"validation": 0.0})


def stays_on_its_device(subject: Subject) -> None:
    """A training step on meta tensors, which needs no GPU.

    It fails where a step reads a value back, or mixes in a tensor that was left on the host.
    """
    if not subject.is_gradient:
        raise SkipTest("it has no training step")
    data = subject.data()
    pipeline = subject.trial(data).model.pipeline
    model: Any = pipeline.model
    if any(part.full_batch for part in model.parts()):
        raise SkipTest("sparse products have no meta kernel")
    rows = replace(pipeline.transform(data), labels=data.labels).take(np.arange(40))
    for part in model.parts():
        moved = {
            name: value.to("meta") for name, value in vars(part).items() if torch.is_tensor(value)
        }
        vars(part).update(moved)
    terms = model.to("meta").train().loss_terms(Batch.of(rows, "meta", fitted=True), 10**6)
    require(all(term.is_meta for term in terms.values()), "a loss came out on another device")


def agrees_across_devices(subject: Subject) -> None:
    if not torch.cuda.is_available():
        raise SkipTest("there is no CUDA device")
    data: Dataset = subject.data(seed=1, rows=30)
    on_gpu = subject.trial(subject.data(), quick=False, device="cuda")
    _require_signal(subject, on_gpu, "on CUDA")
    for fitted, device in ((on_gpu.model, "cpu"), (subject.usual.model, "cuda")):
        moved = _reloaded(subject, fitted, device)
        _require_same(moved.predict(data), fitted.predict(data), f"after loading on {device}")


def _reloaded(subject: Subject, model: TrainedModel, device: str) -> TrainedModel:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "model"), model.files())
        return load(folder, device, subject.plugins)


def _require_same(first: np.ndarray, second: np.ndarray, when: str) -> None:
    gap = np.abs(first - second).max()
    require(gap <= _TOLERANCE * max(1, np.abs(second).max()), f"scores differ by {gap:.3g} {when}")


def _gain(
    subject: Subject, scores: dict[str, float], chance: dict[str, float]
) -> tuple[str, float]:
    """The task's first metric, and its lead on chance. A loss counts as a share of chance's."""
    name, score = next(iter(scores.items()))
    floor = chance.get(name, 0.3)
    higher = subject.registry.find("metrics", name).higher_is_better
    return name, score - floor if higher else 1 - score / floor


def _require_signal(subject: Subject, trial: Trial, when: str) -> None:
    name, gain = _gain(subject, trial.record["metrics"], trial.record.get("prior", {}))
    require(gain > 0.15, f"{name} is only {gain:.2f} better than chance {when}")


CHECKS: list[CheckFunction] = [
    learns_a_clear_signal,
    repeats_with_its_seed,
    does_not_fit_held_out_rows,
    ignores_unknown_labels,
    takes_one_to_seven_views,
    uses_its_last_view,
    needs_no_complete_sample,
    takes_degenerate_data,
    trains_every_parameter,
    survives_save_and_load,
    scores_rows_independently,
    runs_transductively,
    refits_without_validation,
    stays_on_its_device,
    agrees_across_devices,
]
