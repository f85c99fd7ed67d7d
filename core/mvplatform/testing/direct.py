"""Checks that call a component directly, by kind."""

import copy
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import safetensors.torch
import torch

from mvplatform import Batch, Dataset, Model, Schema, Shape, Source, UserError, View, resolve
from mvplatform.data.schema import match
from mvplatform.records import storage
from mvplatform.testing.subject import CheckFunction, Subject, require
from mvplatform.training.features import Features


def documents_itself(subject: Subject) -> None:
    component = subject.component
    require(component.__doc__, "it has no docstring, which `mvp list` shows")
    silent = [
        key for key, field in component.Settings.model_fields.items() if not field.description
    ]
    require(not silent, f"the settings {silent} have no description")
    require(component.Settings.model_config.get("extra") == "forbid", "it accepts unknown settings")


def loads_consistent_data(subject: Subject) -> None:
    source = subject.spec.build()
    _require_consistent(source.load(), source.load())


def reads_consistent_data(subject: Subject) -> None:
    """`host={"path": FILE}` names a small file of the format."""
    path = _example_file(subject)
    reader = subject.spec.build()
    require(reader.takes(path), f"it does not take {path.name}")
    others = (Path(f"data{suffix}") for suffix in (".unknown", ""))
    require(not any(map(reader.takes, others)), "it takes paths of any name")
    _require_consistent(data := reader.read(path), reader.read(path))
    again = match(reader.read(path, Schema.of(data)), Schema.of(data)).without_labels()
    order = again.positions(data.ids)
    same = again.take(order).fingerprint == data.without_labels().fingerprint
    require(same, "the same file gives other rows when it is read for a saved model")


def refuses_a_damaged_file(subject: Subject) -> None:
    """With a `UserError`, so that the user gets one message and no traceback."""
    if (path := _example_file(subject)).is_dir():
        raise SkipTest("its format is a folder")
    with tempfile.TemporaryDirectory() as folder:
        for content in (b"", bytes(range(255, 0, -1))):
            (damaged := Path(folder, path.name)).write_bytes(content)
            try:
                subject.spec.build().read(damaged)
            except UserError:
                continue
            except Exception as error:
                require(False, f"a damaged file raised {error!r}, not a UserError")
            require(False, "it read a damaged file")


def _example_file(subject: Subject) -> Path:
    require("path" in subject.host, 'name a file of its format: contract(..., host={"path": FILE})')
    return Path(subject.host["path"])


def _require_consistent(data: Dataset, again: Dataset) -> None:
    require(len(np.unique(data.ids)) == len(data), "its ids repeat")
    for view in data.views:
        require(view.values.shape[0] == len(view.rows), f"{view.name} has other values than rows")
        require((np.diff(view.rows) > 0).all(), f"the rows of {view.name} do not ascend")
    require(data.present.any(1).all(), "a row has no view")
    require(
        not data.labels or len(data.labels.values) == len(data), "labels and rows differ in number"
    )
    require(again.fingerprint == data.fingerprint, "two loads differ")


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
    if (kind := subject.component.view_kinds[0]) != "numbers":
        data = replace(data, views=(_raw_view(data.views[0], kind), *data.views[1:]))
    before = replace(data).fingerprint
    model = resolve(Model, {"use": "prior", "transforms": [subject.spec]})
    fitted = (features := Features(model, torch.device("cpu"))).fit(data)
    require(replace(data).fingerprint == before, "it changed its input")
    require(all(x.isfinite().all() for x in Batch.of(fitted).views), "a result is not finite")
    tree, tensors = storage.pack(features.states)
    states = storage.unpack(json.loads(json.dumps(tree)), safetensors.torch.load(tensors))
    loaded = Features(model, torch.device("cpu"), states)
    for row in range(8):
        alone, among = loaded.apply(data.take(np.array([row]))), fitted.take(np.array([row]))
        for one, other in zip(Batch.of(alone).views, Batch.of(among).views, strict=True):
            same = one.shape == other.shape and torch.allclose(one, other, atol=1e-4)
            require(same, "a row alone, after saving and loading, differs from that row in the fit")


def _raw_view(view: View, kind: Any) -> View:
    """Words, or tiny PPM images, that follow the view's numbers."""
    levels = np.clip(view.values[:, :3] * 20 + 128, 0, 255).astype(np.uint8)
    texts = [" ".join(f"word{at} level{x // 32}" for at, x in enumerate(row)) for row in levels]
    images = [b"P6 8 8 255 " + row.tobytes() * 64 for row in levels]
    cells = np.array(texts if kind == "text" else images, object)
    return View(view.name, cells[:, None], view.rows, kind=kind)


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
    fuser = subject.spec.build(Shape(subject.rules.name, (5, 5, 5), 4, 8, subject.rules)).eval()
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
    ideal = subject.rules.ideal(truth)
    noise = np.random.default_rng(0).random(ideal.shape, dtype=np.float32)
    right, wrong, tied = (
        metric.measure(subject.rules.outcome(scores, truth))
        for scores in (0.6 * ideal + 0.4 * noise, noise, np.zeros_like(noise))
    )
    require(np.isfinite([right, wrong, tied]).all(), "a value is not finite")
    require(right > wrong if metric.higher_is_better else right < wrong, "noise beats the truth")


def keeps_held_out_rows_apart(subject: Subject) -> None:
    """With unlabelled rows, and with groups of three rows."""
    data = subject.data()
    assert data.labels
    labelled = np.arange(len(data)) % 10 > 0
    labels = replace(data.labels, known=data.labels.known & labelled[:, None])
    data = replace(data, labels=labels, groups=np.random.default_rng(0).permutation(len(data)) // 3)
    splitter = subject.spec.build()
    splitter.prepare(data, Schema.of(data), resolve(Source, {"use": "file", "path": "."}).build())
    first, second = (splitter.divide(data, 0, np.random.default_rng(0)) for _ in range(2))
    require(len(first) and repr(first) == repr(second), "one seed gave two different results")
    tested = np.concatenate([division.test for division in first])
    require(len(set(tested)) == len(tested), "a row is tested twice")
    for division in first:
        require(len(division.train) and len(division.test), "there is no training or no test row")
        require(labelled[np.concatenate(division[1:])].all(), "a held-out row has no label")
        groups = np.concatenate([np.unique(data.groups[rows]) for rows in division])  # type: ignore[index]
        require(len(set(groups)) == len(groups), "a row or a group is in two parts of a division")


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


def depends_on_the_model(subject: Subject) -> None:
    """A loss that gives no parameter a gradient trains nothing."""
    require(any(_gradients(subject)), "it is constant: no gradient comes from it")


def _gradients(subject: Subject) -> list[bool]:
    found, forward = [], subject.component.forward

    def watched(self: Any, outputs: Any, batch: Batch) -> Any:
        value = forward(self, outputs, batch)
        if value.requires_grad:
            given = [
                x for item in outputs.values() for x in (item if isinstance(item, list) else [item])
            ]
            inputs = [
                x for x in [*given, *self.parameters()] if torch.is_tensor(x) and x.requires_grad
            ]
            gradients = inputs and torch.autograd.grad(
                value, inputs, retain_graph=True, allow_unused=True
            )
            found.append(any(x is not None and bool(x.any()) for x in gradients))
        return value

    with patch.object(subject.component, "forward", watched):
        subject.trial(subject.data())
    return found


def leaves_unknown_labels_alone(subject: Subject) -> None:
    """A loss that reads labels must tell an unknown one from a negative one."""
    if subject.rules.target_kind != "multilabel" or "logits" not in subject.component.needed(
        subject.spec.settings
    ):
        raise SkipTest("it does not judge the logits of multi-label data")
    verdicts, forward = [], subject.component.forward

    def watched(self: Any, outputs: Any, batch: Any) -> Any:
        def gradient(**changes: Any) -> torch.Tensor:
            logits = outputs["logits"].detach().requires_grad_()
            with torch.random.fork_rng([]):
                value = forward(self, outputs | {"logits": logits}, replace(batch, **changes))
            found = (
                value.requires_grad
                and torch.autograd.grad(value, logits, retain_graph=True, allow_unused=True)[0]
            )
            return (found if torch.is_tensor(found) else torch.zeros_like(logits))[unknown]

        unknown, ones = batch.known == 0, torch.ones_like(batch.known)
        given, negative = gradient(), gradient(known=ones)
        positive = gradient(known=ones, labels=batch.labels + unknown)
        as_negative = torch.allclose(given, negative) and (given > 0).float().mean() > 0.9
        verdicts.append(bool(as_negative and not torch.allclose(negative, positive)))
        return forward(self, outputs, batch)

    with patch.object(subject.component, "forward", watched):
        subject.trial(subject.data(), corruptors=[{"use": "missing_labels", "rate": 0.5}])
    require(
        not any(verdicts),
        "it pushes unknown labels down as if they were negative; use `batch.known`",
    )


CHECKS: dict[str, list[CheckFunction]] = {
    "views": [loads_consistent_data],
    "readers": [reads_consistent_data, refuses_a_damaged_file],
    "tasks": [owns_its_scores],
    "splitters": [keeps_held_out_rows_apart],
    "losses": [depends_on_the_model, leaves_unknown_labels_alone],
    "corruptors": [corrupts_a_copy_by_its_seed],
    "transforms": [transforms_rows_independently],
    "graph_builders": [gives_a_random_walk],
    "fusers": [ignores_absent_views],
    "metrics": [prefers_the_truth],
}
