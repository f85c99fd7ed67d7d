"""`mvp list`."""

import click

from mvplatform.registry import BASES


@click.command("list")
@click.argument(
    "kind", required=False, type=click.Choice([*BASES, "recipes", "plugins"]), metavar="[KIND]"
)
@click.argument("name", required=False)
def list_command(kind: str | None, name: str | None) -> None:
    """List components, recipes and plugins, or one component's settings.

    KIND is views, readers, tasks, splitters, corruptors, transforms, graph_builders, fusers,
    models, losses, metrics, recipes or plugins.
    """
    from mvplatform.cli import reference
    from mvplatform.registry import installed

    registry = installed()
    if kind and name:
        click.echo(reference.detail(registry, kind, name))
    else:
        for listed in [kind] if kind else [*BASES, "recipes", "plugins"]:
            entries = reference.entries(registry, listed)
            width = max(map(len, entries), default=0)
            click.secho(listed, bold=True)
            for entry, summary in entries.items():
                click.echo(f"  {entry:{width}}  {summary}")
    for plugin, cause in registry.broken.items():
        click.echo(f"Warning: the plugin {plugin} is broken: {cause}", err=True)
