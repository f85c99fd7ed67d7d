"""A component under test, and the ways in which the checks exercise it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from mvplatform import (
    Dataset,
    GradientModel,
    Loss,
    Model,
    Spec,
    Task,
    TaskName,
    hookimpl,
    resolve,
    run,
)
from mvplatform.components.merge import merge
from mvplatform.components.task import find_task
from mvplatform.evaluation.trial import Trial
from mvplatform.registry import Registry, installed
from mvplatform.testing.toy import toy_data

QUICK_EPOCHS = 3


def require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def plugins_for(component: Any) -> list[object]:
    """Registers the component, unless it is installed."""
    if component in installed().owners(component.kind).get(component.name, {}).values():
        return []
    package = sys.modules.get(component.__module__.partition(".")[0])
    own = getattr(package, f"register_{component.kind}", None)
    if hasattr(own, "mvplatform_impl") and component in own():  # type: ignore[misc]
        return [package]  # Its defaults may name the plugin's other components.
    hook = hookimpl(lambda: [component])
    return [SimpleNamespace(__name__="tested", **{f"register_{component.kind}": hook})]


@dataclass(frozen=True, eq=False)
class Subject:
    component: Any
    settings: dict[str, Any]
    host: dict[str, Any]
    """For a fuser, loss or graph builder: changes to the `network` that carries it."""
    task: TaskName

    @cached_property
    def plugins(self) -> list[object]:
        return plugins_for(self.component)

    @cached_property
    def registry(self) -> Registry:
        return installed().extended(self.plugins)

    @cached_property
    def use(self) -> dict[str, Any]:
        owners = self.registry.owners(self.component.kind)[self.component.name]
        plugin = next(name for name, item in owners.items() if item is self.component)
        return {"use": f"{plugin}:{self.component.name}", **self.settings}

    @cached_property
    def spec(self) -> Spec[Any]:
        return resolve(self.component, self.use, self.registry)

    @cached_property
    def rules(self) -> Task:
        return find_task(self.task, self.registry)

    @property
    def is_gradient(self) -> bool:
        return self.component.kind != "models" or issubclass(self.component, GradientModel)

    @cached_property
    def model(self) -> dict[str, Any]:
        """The model itself, or a small network with the component in its slot."""
        kind = self.component.kind
        if kind == "models":
            return self.use
        losses: list[Any] = [self.rules.default_loss or "reconstruction"]
        model = {
            "use": "network",
            "width": 16,
            "losses": losses,
            "train": {"epochs": 40, "lr": 0.02},
        }
        model = merge(model, self.host)
        if kind == "tasks":
            return model
        if issubclass(self.component, Loss):
            return model | {"losses": [*model["losses"], self.use]}
        return model | {"fuser" if kind == "fusers" else "graph": self.use}

    def data(self, **options: Any) -> Dataset:
        return toy_data(self.rules, **options)

    def recipe(self, quick: bool = True, **changes: Any) -> dict[str, Any]:
        model = self.model
        if quick and self.is_gradient:
            epochs = max(QUICK_EPOCHS, self.latest_start + 2)
            model = merge(model, {"train": self.short_schedule(epochs)})
        return merge({"task": self.task, "model": model}, changes)

    def short_schedule(self, epochs: int) -> dict[str, Any]:
        """The `train` settings for this many epochs of each stage."""
        train = resolve(Model, self.model, self.registry.scoped(task=self.rules)).settings.train
        if not train.stages:
            return {"epochs": epochs}
        return {
            "epochs": None,
            "stages": [x.model_dump() | {"epochs": epochs} for x in train.stages],
        }

    @cached_property
    def latest_start(self) -> int:
        """The epoch that a short fit must reach, so that every part has its turn."""
        model: Any = self.usual.model.pipeline.model
        starts = [part.first_epoch for part in model.parts()]
        starts += [loss.settings.start for loss in model.losses.values()]
        if self.component.kind == "models":  # Its own schedule may end sooner.
            return max(x for x in [0, *starts] if x < model.settings.train.epochs)
        return max(starts)

    def trial(
        self, data: Dataset, quick: bool = True, seed: int = 0, device: str = "cpu", **changes: Any
    ) -> Trial:
        recipe = self.recipe(quick, **changes)
        return run(recipe, data=data, seeds=[seed], device=device, plugins=self.plugins).trials[0]

    @cached_property
    def usual(self) -> Trial:
        """A fit of its full schedule on the usual toy data, which several checks share."""
        return self.trial(self.data(), quick=False)


CheckFunction = Callable[[Subject], None]
