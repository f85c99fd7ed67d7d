"""Checks of the CUDA path: on a pretended GPU, and on a real one where there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from mvplatform.training.loop import Loop

_GPU = "cuda:1"
"""Not the first, so that a component that writes a bare `cuda` is found too."""


def stays_on_its_device(subject: Subject) -> None:
    """Whole fits, predictions, saves and loads on a pretended GPU, which needs no real one.

    It fails where CUDA would, and where a step on a mini-batch waits for the device.
    """
    data, on_cpu = subject.data(), subject.usual.model
    half, full = (subject.every_stage(precision=name) for name in ("bfloat16", "float32"))
    with pretend_cuda(count=2) as gpus:
        trial = subject.trial(data, device=_GPU, model=half)
        _require_portable(subject, trial.model, "cpu", _GPU)
        _require_portable(subject, on_cpu, _GPU)
        plan = plan_for(subject.recipe(model=full), data=data, plugins=subject.plugins)
        with _refusing_waits(gpus):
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
    """After each training loop, watch one more step of each stage.

    By then a part has done whatever it does only once. A model that sees all rows at once takes
    one step an epoch, and an epoch waits anyway.
    """
    run = Loop.run

    def run_and_watch(loop: Loop) -> None:
        run(loop)
        model, before = loop.model, len(gpus.waits)
        if any(part.full_batch for part in model.parts()):
            return
        rows = np.flatnonzero(model.trains_on(loop.data.observed))[:40]
        for stage in loop.stages:
            model.train().loss_terms(loop.data.take(rows), stage.epochs.start)
            with torch.no_grad():
                for part in model.parts():
                    part.after_step(loop)
        model.eval()
        waits = ", ".join(dict.fromkeys(gpus.waits[before:]))
        require(not waits, f"a training step waits for the device: {waits}")

    with patch.object(Loop, "run", run_and_watch):
        yield
