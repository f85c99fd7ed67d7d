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
            model = merge(
                model,
                {"train": self.short_schedule(max(QUICK_EPOCHS, _last_start(self.settings) + 2))},
            )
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

    def every_stage(self, **train: Any) -> dict[str, Any]:
        """Changes to the model for a short fit that reaches even its latest part."""
        if not self.is_gradient:
            return {}
        model: Any = self.usual.model.pipeline.model
        starts = [part.first_epoch for part in model.parts()]
        starts += [loss.settings.start for loss in model.losses.values()]
        epochs = min(max(QUICK_EPOCHS, max(starts) + 2), model.settings.train.epochs)
        return {"train": self.short_schedule(epochs) | train}

    def trial(
        self, data: Dataset, quick: bool = True, seed: int = 0, device: str = "cpu", **changes: Any
    ) -> Trial:
        recipe = self.recipe(quick, **changes)
        return run(recipe, data=data, seeds=[seed], device=device, plugins=self.plugins).trials[0]

    @cached_property
    def usual(self) -> Trial:
        """A fit of its full schedule on the usual toy data, which several checks share."""
        return self.trial(self.data(), quick=False)


def _last_start(value: Any) -> int:
    if isinstance(value, dict):
        return max([value.get("start", 0), *map(_last_start, value.values())])
    return max(map(_last_start, value), default=0) if isinstance(value, list) else 0


CheckFunction = Callable[[Subject], None]
