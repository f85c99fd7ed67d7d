"""Checks that call a component directly, by kind."""

import copy
import json
from dataclasses import replace

import numpy as np
import safetensors.torch
import torch

from mvplatform import Dataset, Model, Outcome, Shape, resolve
from mvplatform.testing.subject import CheckFunction, Subject, require
from mvplatform.training import storage
from mvplatform.training.features import apply_transforms, fit_transforms


def documents_itself(subject: Subject) -> None:
    component = subject.component
    require(component.__doc__, "it has no docstring, which `mvp list` shows")
    silent = [
        key for key, field in component.Settings.model_fields.items() if not field.description
    ]
    require(not silent, f"the settings {silent} have no description")
    require(component.Settings.model_config.get("extra") == "forbid", "it accepts unknown settings")


def loads_consistent_data(subject: Subject) -> None:
    data: Dataset = subject.spec.build().load()
    require(len(np.unique(data.ids)) == len(data), "its ids repeat")
    for view in data.views:
        require(view.values.shape[0] == len(view.rows), f"{view.name} has other values than rows")
        require((np.diff(view.rows) > 0).all(), f"the rows of {view.name} do not ascend")
    require(data.present.any(1).all(), "a row has no view")
    require(
        not data.labels or len(data.labels.values) == len(data), "labels and rows differ in number"
    )
    require(subject.spec.build().load().fingerprint == data.fingerprint, "two loads differ")


def corrupts_a_copy_by_its_seed(subject: Subject) -> None:
    data, corruptor = subject.data(missing=0), subject.spec.build()
    before = copy.deepcopy(data).fingerprint
    (first, report), (second, _) = (
        corruptor.apply(data, np.random.default_rng(0)) for _ in range(2)
    )
    require(replace(data).fingerprint == before, "it changed its input")
    require(replace(first).fingerprint == replace(second).fingerprint, "one seed gave two results")
    require(replace(first).fingerprint != before, "it changed nothing")
    require(report and all(isinstance(v, float) for v in report.values()), "it reports no rates")
    require(np.array_equal(first.ids, data.ids), "it dropped or reordered rows")
    require(first.present.any(1).all(), "it left a row with no view")


def transforms_rows_independently(subject: Subject) -> None:
    data = subject.data()
    data.views[0].values[:, 0], data.views[0].values[0] = 3, 0
    before = replace(data).fingerprint
    model = resolve(Model, {"use": "prior", "transforms": [subject.spec]})
    steps, fitted = fit_transforms(model, data)
    require(replace(data).fingerprint == before, "it changed its input")
    require(all(np.isfinite(view.values).all() for view in fitted.views), "a result is not finite")
    tree, tensors = storage.pack(steps)
    steps = storage.unpack(json.loads(json.dumps(tree)), safetensors.torch.load(tensors))
    for row in range(8):
        alone = apply_transforms(model, steps, data.take(np.array([row])))
        for one, among in zip(alone.views, fitted.take(np.array([row])).views, strict=True):
            same = one.values.shape == among.values.shape and np.allclose(
                one.values, among.values, atol=1e-4
            )
            require(same, "a row alone, after saving and loading, differs from that row in the fit")


def gives_a_random_walk(subject: Subject) -> None:
    """With duplicate rows, and with fewer rows than neighbours."""
    builder = subject.spec.build()
    for rows in (1, 3, 40):
        points = torch.randn(rows, 5, generator=torch.Generator().manual_seed(0))
        points[: rows // 3] = points[0].clone()
        graph = builder.build(points)
        require(graph.links.min() >= 0, "a link has a negative weight")
        walk = graph.propagate(torch.eye(rows, dtype=torch.float64)).numpy()
        require(np.allclose(walk.sum(1), 1), "a row of the walk does not sum to 1")
        require(np.allclose(graph.stationary @ walk, graph.stationary), "pi P is not pi")
        for count in (0, 2):
            links = builder.link(points, torch.ones(count, 5))
            require(
                links.shape == (count, rows), f"{count} queries gave links of shape {links.shape}"
            )


def ignores_absent_views(subject: Subject) -> None:
    fuser = subject.spec.build(Shape(subject.task, (5, 5, 5), 4, width=8)).eval()
    embeddings = torch.randn(4, 3, 8, generator=torch.Generator().manual_seed(0))
    weights = torch.tensor([[1.0, 1, 1], [2, 0, 1], [0, 0, 1], [0, 0, 0]])
    fused = fuser(embeddings, weights)
    require(fused.shape == (4, 8), f"it turned (4, 3, 8) into {tuple(fused.shape)}")
    require(fused.isfinite().all(), "a row with no view is not finite")
    changed = fuser(embeddings + 5 * (weights == 0)[..., None], weights)
    require(torch.allclose(fused[:3], changed[:3], atol=1e-5), "a view of weight 0 had an effect")


def prefers_the_truth(subject: Subject) -> None:
    truth, metric = subject.data().labels, subject.spec.build()
    assert truth
    noise = np.random.default_rng(0).random(truth.values.shape, dtype=np.float32)
    right, wrong, tied = (
        metric.measure(Outcome(scores, truth, subject.task))
        for scores in (0.6 * truth.values + 0.4 * noise, noise, np.zeros_like(noise))
    )
    require(np.isfinite([right, wrong, tied]).all(), "a value is not finite")
    require(right > wrong if metric.higher_is_better else right < wrong, "noise beats the truth")


CHECKS: dict[str, list[CheckFunction]] = {
    "views": [loads_consistent_data],
    "corruptors": [corrupts_a_copy_by_its_seed],
    "transforms": [transforms_rows_independently],
    "graph_builders": [gives_a_random_walk],
    "fusers": [ignores_absent_views],
    "metrics": [prefers_the_truth],
}
