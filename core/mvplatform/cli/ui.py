"""`mvp ui`."""

import os
import socket
import sys

import click


@click.command()
@click.option(
    "--port",
    default=5000,
    show_default=True,
    type=click.IntRange(1, 65535),
    help="The port to listen on.",
)
def ui(port: int) -> None:
    """Start MLflow's web interface on this machine, and print links to your runs."""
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
    # If the port were taken, the links would open whatever else is listening there.
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another port with --port."
        ) from None
    client, address = store.open_store(), f"http://127.0.0.1:{port}"
    from mvplatform.tracking.listing import links

    click.echo("MLflow will be ready in a few seconds. Ctrl-C stops it.")
    for name, link in (links(client, address) or {"No runs yet": address}).items():
        click.echo(f"  {name}: {link}")
    # One worker and no job runner take a sixth of the default's memory.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    # A log line for every request would scroll the links out of sight.
    os.environ.setdefault("MLFLOW_UVICORN_OPTS", "--log-level warning")
    os.environ.setdefault("PYTHONWARNINGS", "ignore:starlette.middleware.wsgi is deprecated")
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
