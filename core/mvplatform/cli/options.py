"""Options that several commands share, plugins' commands among them."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _seeds(ctx: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(seed) for seed in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, such as 0,1,2.") from None


set_option = click.option(
    "--set", multiple=True, metavar="KEY=VALUE", help="Change a setting, as in model.train.lr=1e-3."
)
device_option = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N."
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that this command did not write."
)


def recipe_options(command: F) -> F:
    """RECIPE and the options that change it. Pass them on, by name, to `mvplatform.plan_for`."""
    options = [
        click.argument("recipe"),
        click.option("--data", metavar="PATH|NAME", help="Replaces the recipe's views."),
        click.option("--folds", metavar="FILE", help="A fold file; seed k uses fold k."),
        click.option(
            "--corruptors/--no-corruptors", default=True, help="Apply the recipe's corruptors."
        ),
        click.option(
            "--seeds", metavar="0,1", callback=_seeds, help="Replaces the recipe's seeds."
        ),
        set_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command
