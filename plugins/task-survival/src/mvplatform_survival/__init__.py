"""Survival analysis for mvplatform: a task, its metric, its loss and a model."""

from collections.abc import Iterable

from mvplatform import hookimpl


@hookimpl
def register_tasks() -> Iterable[type]:
    from mvplatform_survival.task import Survival

    return [Survival]


@hookimpl
def register_metrics() -> Iterable[type]:
    from mvplatform_survival.concordance import Concordance

    return [Concordance]


@hookimpl
def register_losses() -> Iterable[type]:
    from mvplatform_survival.likelihood import Cox

    return [Cox]


@hookimpl
def register_models() -> Iterable[type]:
    from mvplatform_survival.model import KernelCox

    return [KernelCox]
