"""`mvp ui`."""

import os
import sys

import click


@click.command()
@click.option("--port", default=5000, show_default=True, type=click.IntRange(1, 65535))
def ui(port: int) -> None:
    """Open the MLflow UI on the store that runs log to, on this machine only."""
    from mvplatform.errors import UserError
    from mvplatform.tracking import store

    uri = store.tracking_uri()
    if uri.startswith(("http://", "https://")):
        click.echo(f"Runs log to a server, which has its own UI: {uri}")
        return
    if (path := store.database(uri)) and not path.exists():
        raise UserError(
            f"There is no {path} yet. Run a recipe first, or go to the folder of your runs."
        )
    client, address = store.open_store(), f"http://127.0.0.1:{port}"
    from mvplatform.tracking.listing import links

    click.echo("MLflow will be ready in a few seconds. Ctrl-C stops it.")
    for name, link in (links(client, address) or {"No runs yet": address}).items():
        click.echo(f"  {name}: {link}")
    # One worker and no job runner take a sixth of the default's memory.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    server = [
        "--backend-store-uri",
        store.engine_uri(path) if path else uri,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *server])
