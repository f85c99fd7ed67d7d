"""`mvp new-plugin`."""

import shlex
from pathlib import Path

import click


@click.command("new-plugin")
@click.argument("name", type=Path)
@click.option(
    "--kind",
    default="loss",
    show_default=True,
    help="The kind of component to start from: loss, fuser, graph_builder, model, transform, "
    "corruptor, metric, view, reader, task, splitter or command.",
)
def new_plugin(name: Path, kind: str) -> None:
    """Write a working plugin project into the folder NAME."""
    from mvplatform.cli.scaffold import write_plugin

    write_plugin(name, kind)
    click.echo(
        f"Wrote {name}. Next:\n  cd {shlex.quote(str(name))}\n"
        '  pip install -e ".[test]"\n  pytest\n  mvp run recipe.yaml'
    )
