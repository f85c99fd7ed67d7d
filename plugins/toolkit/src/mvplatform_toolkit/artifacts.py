"""Adding files to the MLflow runs of result folders."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mvplatform import open_store
from mvplatform_toolkit.compare.results import reading


def log_files(files: Sequence[Path], folders: Sequence[Path], under: str) -> None:
    """To one folder's own run; for several, to a run called `under` in their experiment.

    The folder is the record, so a tracker that fails costs only a warning.
    """
    with reading(marker := folders[0] / "run.json"):
        key = json.loads(marker.read_bytes())["key"]
        query = f"tags.`mvp.folder` = '{int(key, 16):032x}' and tags.`mvp.seeds` LIKE '%'"
    try:
        client = open_store()
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        parents = client.search_runs(experiments, query)
        if not parents:
            click.echo("Not logged: this MLflow store does not hold these runs.", err=True)
            return
        run = parents[0] if len(folders) == 1 else _shared_run(client, parents[0], under)
        for file in files:
            client.log_artifact(run.info.run_id, str(file), under)
    except Exception as error:
        click.echo(f"Warning: the files are saved, but MLflow failed: {error!s:.300}", err=True)
    else:
        click.echo(f"Logged to the MLflow run {run.info.run_name!r}, under {under}/.", err=True)


def _shared_run(client: Any, parent: Any, name: str) -> Any:
    experiment = parent.info.experiment_id
    earlier = client.search_runs([experiment], f"tags.`mvp.files` = '{name}'")
    tags = {"mvp.files": name}
    run = earlier[0] if earlier else client.create_run(experiment, tags=tags, run_name=name)
    client.set_terminated(run.info.run_id)
    return run
