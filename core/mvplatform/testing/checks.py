"""Which checks a component gets, and how they are reported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from unittest import SkipTest

from mvplatform import Component, Task, UserError, installed_as
from mvplatform.components.task import served_tasks
from mvplatform.registry import installed
from mvplatform.testing import direct, fitting
from mvplatform.testing.subject import CheckFunction, Subject, plugins_for

_FITTED_KINDS = ("models", "losses", "fusers", "graph_builders")


@dataclass(frozen=True)
class Check:
    """One contract check of one component.

    Calling it raises `AssertionError` if the check fails, or `SkipTest` if it does not apply.
    """

    function: CheckFunction
    subject: Subject

    def __call__(self) -> None:
        self.function(self.subject)

    @property
    def name(self) -> str:
        return self.function.__name__

    def __str__(self) -> str:
        return f"{self.subject.component.name}-{self.subject.task}-{self.name}"


def checks_for(
    component: type[Component],
    settings: Mapping[str, Any] | None = None,
    host: Mapping[str, Any] | None = None,
) -> list[Check]:
    """Return the checks that suit a component. A model is checked in each task that it serves.

    `settings` are the component's, such as a short schedule. A fuser, loss or graph builder is
    checked inside a small `network`, and `host` changes that model's settings.
    """
    registry = installed().extended(plugins_for(component))
    served = served_tasks(component, registry)
    # Labels with single unknown entries show the most faults, so other parts are tried on those.
    tasks = sorted(served, key=lambda name: served[name].target_kind != "multilabel")
    tasks = [name for name in component.tasks if name in served] or tasks
    if component.kind == "tasks":
        tasks = [name for name, task in installed_as(Task, registry).items() if task is component]
    if not tasks:
        raise UserError(f"{component.name!r} serves no installed task.")
    tasks = tasks if component.kind == "models" else tasks[:1]
    subjects = [Subject(component, dict(settings or {}), dict(host or {}), task) for task in tasks]
    functions = direct.CHECKS.get(component.kind, []) + fitting.CHECKS * (
        component.kind in _FITTED_KINDS
    )
    functions += fitting.TASK_CHECKS * (component.kind == "tasks")
    applied = [Check(function, subject) for subject in subjects for function in functions]
    return [Check(direct.documents_itself, subjects[0]), *applied]


def contract(
    component: type[Component],
    settings: Mapping[str, Any] | None = None,
    host: Mapping[str, Any] | None = None,
    exempt: Mapping[str, str] | None = None,
) -> Callable[[Check], None]:
    """Make a pytest test that runs each check of a component as a case of its own.

    ```py
    test_contract = contract(MyModel, settings={"train": {"epochs": 20}})
    ```

    `settings` and `host` are as in `checks_for`. To skip a check that cannot hold, map its name to
    the reason in `exempt`.
    """
    import pytest

    @pytest.mark.parametrize("check", checks_for(component, settings, host), ids=str)
    def test(check: Check) -> None:
        if exempt and check.name in exempt:
            pytest.skip(exempt[check.name])
        try:
            check()
        except SkipTest as reason:
            pytest.skip(str(reason))

    return test


def check_component(
    component: type[Component],
    settings: Mapping[str, Any] | None = None,
    host: Mapping[str, Any] | None = None,
) -> dict[str, str]:
    """Run the checks without pytest, and return the cause of each failure by the check's name."""
    failures = {}
    for check in checks_for(component, settings, host):
        try:
            check()
        except SkipTest:
            continue
        except Exception as error:
            failures[str(check)] = f"{type(error).__name__}: {error}"
    return failures
