"""A component under test, and the ways in which the checks exercise it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from mvplatform import Dataset, GradientModel, Loss, Spec, TaskName, hookimpl, resolve, run
from mvplatform.components.merge import merge
from mvplatform.experiment.trial import Trial
from mvplatform.registry import installed
from mvplatform.testing.toy import toy_data

QUICK_EPOCHS = 3


def require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


@dataclass(frozen=True, eq=False)
class Subject:
    component: Any
    settings: dict[str, Any] = field(default_factory=dict)
    host: dict[str, Any] = field(default_factory=dict)
    """For a fuser, loss or graph builder: changes to the `network` that carries it."""
    task: TaskName = "multilabel"

    @cached_property
    def plugins(self) -> list[object]:
        """Registers the component, unless it is installed."""
        kind, name = self.component.kind, self.component.name
        if self.component in installed().owners(kind).get(name, {}).values():
            return []
        hook = hookimpl(lambda: [self.component])
        return [SimpleNamespace(__name__="tested", **{f"register_{kind}": hook})]

    @cached_property
    def use(self) -> dict[str, Any]:
        return {"use": "tested:" * bool(self.plugins) + self.component.name, **self.settings}

    @cached_property
    def spec(self) -> Spec[Any]:
        return resolve(self.component, self.use, installed().extended(self.plugins))

    @property
    def is_gradient(self) -> bool:
        return self.component.kind != "models" or issubclass(self.component, GradientModel)

    @cached_property
    def model(self) -> dict[str, Any]:
        """The model itself, or a small network with the component in its slot."""
        kind = self.component.kind
        if kind == "models":
            return self.use
        losses: list[Any] = ["reconstruction" if self.task == "clustering" else "cross_entropy"]
        model = {
            "use": "network",
            "width": 16,
            "losses": losses,
            "train": {"epochs": 40, "lr": 0.02},
        }
        model = merge(model, self.host)
        if issubclass(self.component, Loss):
            return model | {"losses": [*model["losses"], self.use]}
        return model | {"fuser" if kind == "fusers" else "graph": self.use}

    def data(self, **options: Any) -> Dataset:
        return toy_data(self.task, **options)

    def recipe(self, quick: bool = True, **changes: Any) -> dict[str, Any]:
        model = self.model
        if quick and self.is_gradient:
            epochs = max(QUICK_EPOCHS, _last_start(self.settings) + 2)
            model = merge(model, {"train": {"epochs": epochs}})
        return merge({"task": self.task, "model": model}, changes)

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
