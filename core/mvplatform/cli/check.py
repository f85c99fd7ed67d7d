"""`mvp check`."""

from typing import Any

import click

from mvplatform.cli.options import recipe_options
from mvplatform.startup import importing


@click.command()
@recipe_options
def check(**recipe: Any) -> None:
    """Validate a recipe, and print it with every default filled in.

    No data is read. For a study, every combination of its grid is validated, and the first is
    printed.
    """
    with importing():
        from mvplatform.recipe import yaml_text
        from mvplatform.recipe.grid import expand
        from mvplatform.recipe.recipe import compose
        from mvplatform.registry import installed

    cells = expand(compose(**recipe), installed())
    if cells[0].coordinates:
        click.echo(f"# The first of {len(cells)} cells: {cells[0].name}")
    click.echo(yaml_text.dump(cells[0].recipe.dump()), nl=False)
