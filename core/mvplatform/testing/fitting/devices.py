"""Checks of the CUDA path: on a pretended GPU, and on a real one where there is one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import torch

from mvplatform import TrainedModel, plan_for
from mvplatform.evaluation.trial import refit
from mvplatform.testing.cuda import pretend_cuda
from mvplatform.testing.cuda_tensors import PretendedGpus
from mvplatform.testing.fitting.scores import reloaded, require_same, require_signal
from mvplatform.testing.subject import Subject, require
from mvplatform.training.stages import Optimizer

_GPU = "cuda:1"
"""Not the first, so that a component that writes a bare `cuda` is found too."""


def stays_on_its_device(subject: Subject) -> None:
    """Whole fits, predictions, saves and loads on a pretended GPU, which needs no real one.

    It fails where CUDA would, and where a step on a mini-batch waits for the device.
    """
    data, on_cpu = subject.data(), subject.usual.model
    half, full = (
        {"train": {"precision": name}} if subject.is_gradient else {}
        for name in ("bfloat16", "float32")
    )
    with pretend_cuda(count=2) as gpus:
        with _refusing_waits(gpus):
            trial = subject.trial(data, device=_GPU, model=half)
        _require_portable(subject, trial.model, "cpu", _GPU)
        _require_portable(subject, on_cpu, _GPU)
        plan = plan_for(subject.recipe(model=full), data=data, plugins=subject.plugins)
        refit(plan, trial.record, torch.device(_GPU))
        if subject.rules.supervised:
            subject.trial(data, device=_GPU, transductive=True)


def agrees_across_devices(subject: Subject) -> None:
    if not torch.cuda.is_available():
        raise SkipTest("there is no CUDA device")
    on_gpu = subject.trial(subject.data(), quick=False, device="cuda")
    require_signal(subject, on_gpu, "on CUDA")
    _require_portable(subject, on_gpu.model, "cpu")
    _require_portable(subject, subject.usual.model, "cuda")


def _require_portable(subject: Subject, model: TrainedModel, *devices: str) -> None:
    """Saved, and loaded on each of these devices, it scores and embeds new rows as before."""
    copies = {device: reloaded(subject, model, device) for device in devices}
    if not model.pipeline.model.scores_new_rows:
        return
    rows = model.read(subject.data(seed=1, rows=30))
    scores, embedding = model.pipeline.predict(rows), model.pipeline.embed(rows)
    for device, copy in copies.items():
        require_same(copy.pipeline.predict(rows), scores, f"after loading on {device}")
        if embedding is not None:
            again = np.asarray(copy.pipeline.embed(rows))
            require_same(again, embedding, f"as embeddings, after loading on {device}")


@contextmanager
def _refusing_waits(gpus: PretendedGpus) -> Iterator[None]:
    """No line in the steps may wait in two epochs of a fit. What is done only once is free.

    A model that sees all rows at once takes one step an epoch, and an epoch waits anyway.
    """
    epoch, epochs = Optimizer.epoch, Counter[tuple[Any, str]]()

    @contextmanager
    def watched(optimizer: Optimizer, number: int) -> Iterator[None]:
        before = len(gpus.waits)
        with epoch(optimizer, number):
            yield
        if not any(part.full_batch for part in optimizer.model.parts()):
            # The last wait is the loop's own, for the epoch's losses.
            epochs.update({(optimizer.model, wait) for wait in gpus.waits[before:-1]})

    with patch.object(Optimizer, "epoch", watched):
        yield
    waits = sorted({wait for (_, wait), count in epochs.items() if count > 1})
    require(not waits, f"a training step waits for the device: {', '.join(waits)}")
