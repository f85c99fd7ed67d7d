"""Checks of transforms."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.torch
import torch

from mvplatform import Batch, Dataset, Model, View, resolve
from mvplatform.records import storage
from mvplatform.testing.cuda import pretend_cuda
from mvplatform.testing.subject import Subject, require
from mvplatform.training.features import Features


def transforms_rows_independently(subject: Subject) -> None:
    data = _example(subject)
    before = replace(data).fingerprint
    fitted = (features := _features(subject, "cpu")).fit(data)
    require(replace(data).fingerprint == before, "it changed its input")
    require(all(x.isfinite().all() for x in Batch.of(fitted).views), "a result is not finite")
    loaded = _features(subject, "cpu", saved=features)
    for row in np.arange(8)[:, None]:
        require(
            _same(loaded.apply(data.take(row)), fitted.take(row)),
            "a row alone, after saving and loading, differs from that row in the fit",
        )


def stays_on_its_device(subject: Subject) -> None:
    """What it learned on the CPU or on a pretended GPU serves on both."""
    data = _example(subject)
    with pretend_cuda():
        for first, second in (("cuda:0", "cpu"), ("cuda:0", "cuda:0"), ("cpu", "cuda:0")):
            fitted = (features := _features(subject, first)).fit(data)
            again = _features(subject, second, saved=features).apply(data)
            require(_same(again, fitted), f"fitted on {first}, it differs on {second}")


def _features(subject: Subject, device: str, saved: Features | None = None) -> Features:
    """The transform on this device: new, or with what `saved` learned, read back from its files."""
    model, states = resolve(Model, {"use": "prior", "transforms": [subject.spec]}), None
    if saved:
        tree, tensors = storage.pack(saved.states)
        states = storage.unpack(json.loads(json.dumps(tree)), safetensors.torch.load(tensors))
    return Features(model, torch.device(device), states)


def _same(first: Dataset, second: Dataset) -> bool:
    pairs = zip(Batch.of(first).views, Batch.of(second).views, strict=True)
    return all(x.shape == y.shape and torch.allclose(x, y, atol=1e-4) for x, y in pairs)


def _example(subject: Subject) -> Dataset:
    """With a constant column and a row of zeros, and a first view of the kind that it takes."""
    data = subject.data()
    data.views[0].values[:, 0], data.views[0].values[0] = 3, 0
    if (kind := subject.component.view_kinds[0]) == "numbers":
        return data
    return replace(data, views=(_raw_view(data.views[0], kind), *data.views[1:]))


def _raw_view(view: View, kind: Any) -> View:
    """Words, or tiny PPM images, that follow the view's numbers."""
    levels = np.clip(view.values[:, :3] * 20 + 128, 0, 255).astype(np.uint8)
    texts = [" ".join(f"word{at} level{x // 32}" for at, x in enumerate(row)) for row in levels]
    images = [b"P6 8 8 255 " + row.tobytes() * 64 for row in levels]
    cells = np.array(texts if kind == "text" else images, object)
    return View(view.name, cells[:, None], view.rows, kind=kind)
