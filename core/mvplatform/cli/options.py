"""Options that several commands share, plugins' commands among them."""

import os
from collections.abc import Callable
from typing import Any

import click


def _seeds(ctx: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(seed) for seed in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, such as 0,1,2.") from None


def _offline(ctx: click.Context, option: click.Parameter, offline: bool) -> None:
    if offline:
        from unittest.mock import patch

        # In the environment, so that worker processes and Hugging Face's libraries obey it too.
        ctx.with_resource(patch.dict(os.environ, MVP_OFFLINE="1", HF_HUB_OFFLINE="1"))


offline_option = click.option(
    "--offline",
    is_flag=True,
    envvar="MVP_OFFLINE",
    callback=_offline,
    expose_value=False,
    help="Download no data set and no pretrained model.",
)
"""Adds `--offline` to a click command, which forbids downloads while the command runs."""
set_option = click.option(
    "--set", multiple=True, metavar="KEY=VALUE", help="Change a setting, as in model.train.lr=1e-3."
)
reading_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="views.KEY=VALUE",
    help="Change how DATA is read, as in views.id=patient.",
)
device_option = click.option(
    "--device",
    default="auto",
    show_default=True,
    help="Where to compute: auto, cpu, cuda or cuda:N.",
)
"""Adds `--device` to a click command."""
force_option = click.option(
    "--force", is_flag=True, help="Overwrite the output even if this command did not write it."
)
"""Adds the flag `--force` to a click command that writes a file."""


def recipe_options[F: Callable[..., Any]](command: F) -> F:
    """Give a click command the argument RECIPE, and the options that change a recipe.

    Pass their values on, by name, to `mvplatform.plan_for`.
    """
    options = [
        click.argument("recipe"),
        click.option(
            "--data",
            metavar="PATH|NAME",
            help="The data to use: a file, a folder or a data set's name.",
        ),
        click.option(
            "--folds", metavar="FILE", help="A file of fixed splits and masks; seed k uses fold k."
        ),
        click.option(
            "--corruptors/--no-corruptors",
            default=True,
            help="Whether to hide the views and labels that the recipe hides.",
        ),
        click.option(
            "--seeds",
            metavar="0,1",
            callback=_seeds,
            help="The seeds to run, separated by commas, instead of the recipe's.",
        ),
        set_option,
        offline_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command
