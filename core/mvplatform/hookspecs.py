"""The hooks. Each returns classes; behaviour lives in those classes.

Import the classes inside the hook, so that a plugin costs nothing until its kind is needed.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import click

    from mvplatform import (
        Corruptor,
        Fuser,
        GraphBuilder,
        Loss,
        Metric,
        Model,
        Reader,
        Source,
        Splitter,
        Task,
        Transform,
    )

hookspec = pluggy.HookspecMarker("mvplatform")
hookimpl = pluggy.HookimplMarker("mvplatform")
"""The decorator that marks a plugin's hooks, such as `register_models`."""


@hookspec
def register_views() -> Iterable[type[Source]]:
    """Sources of data, for a recipe's `views`."""


@hookspec
def register_readers() -> Iterable[type[Reader]]:
    """File formats, for every command that takes a path to data."""


@hookspec
def register_tasks() -> Iterable[type[Task]]:
    """What is predicted and how it is scored, for a recipe's `task`."""


@hookspec
def register_splitters() -> Iterable[type[Splitter]]:
    """Ways to divide the rows, for a recipe's `split`."""


@hookspec
def register_corruptors() -> Iterable[type[Corruptor]]:
    """Ways to hide or spoil data, for a recipe's `corruptors`."""


@hookspec
def register_transforms() -> Iterable[type[Transform]]:
    """Feature transforms, for a recipe's `transforms`."""


@hookspec
def register_graph_builders() -> Iterable[type[GraphBuilder]]:
    """Rules that link samples, for a model's `graph`."""


@hookspec
def register_fusers() -> Iterable[type[Fuser]]:
    """Ways to merge view embeddings, for a model's `fuser`."""


@hookspec
def register_models() -> Iterable[type[Model]]:
    """Methods, for a recipe's `model`."""


@hookspec
def register_losses() -> Iterable[type[Loss]]:
    """Training objectives, for a model's `losses`."""


@hookspec
def register_metrics() -> Iterable[type[Metric]]:
    """Scores, for a recipe's `metrics`."""


@hookspec
def register_commands() -> Iterable[click.Command]:
    """Subcommands of `mvp`."""
