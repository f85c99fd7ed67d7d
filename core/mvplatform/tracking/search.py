"""Finding runs in MLflow again: to compare them, or to add files to them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mvplatform.errors import UserError, choices
from mvplatform.records.results import RunRecord, reading
from mvplatform.records.stored import RUN_MARKER, StoredRun
from mvplatform.tracking.store import open_store

IS_PARENT = "tags.`mvp.seeds` LIKE '%'"
SUPERSEDED = "superseded_by"


def tracked_runs(experiment: str) -> list[StoredRun]:
    """An experiment's parent runs, except those that are superseded or that were repeated."""
    client = open_store()
    from mlflow.artifacts import load_dict
    from mlflow.exceptions import MlflowException

    latest: dict[Any, StoredRun] = {}
    try:
        for run in current(list(_parents(client, experiment))):
            if run.info.status != "FINISHED":
                latest[run.info.run_id] = StoredRun(run.info.run_name, None)
                continue
            with reading(address := f"{run.info.artifact_uri}/result.json"):
                place = json.loads(run.data.tags.get("mvp.place", "{}"))
                record = RunRecord.model_validate(load_dict(address) | place)
            latest[record.identity, *record.seeds, *record.masks] = StoredRun(record.name, record)
    except MlflowException as error:
        raise UserError(f"MLflow could not give {experiment!r}: {error.message[:300]}") from None
    return list(latest.values())


def current(runs: list[Any]) -> list[Any]:
    """The runs that are not superseded, in the order in which their recipes first ran."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.data.tags.get("mvp.lineage", run.info.run_id)].append(run)
    kept = []
    for group in groups.values():
        # Where the newer run has been deleted, the one that it superseded counts again.
        held = {run.info.run_id for run in group}
        kept += [run for run in group if run.data.tags.get(SUPERSEDED) not in held]
    return kept


def _parents(client: Any, name: str) -> Iterator[Any]:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        names = [known.name for known in client.search_experiments()]
        raise UserError(f"MLflow has no experiment {name!r}. {choices(name, names)}")
    order, token = ["attributes.start_time ASC"], None
    while True:
        page = client.search_runs(
            [experiment.experiment_id], IS_PARENT, order_by=order, page_token=token
        )
        yield from page
        if not (token := page.token):
            return


def log_files(files: Sequence[Path], folders: Sequence[Path], under: str) -> str:
    """Log files to the folder's own run or, for several folders, to a run named by `under`.

    It returns a line that says what happened. The folder is the record, so a tracker that fails
    is no error.
    """
    with reading(marker := folders[0] / RUN_MARKER):
        key = int(json.loads(marker.read_bytes())["key"], 16)
    try:
        client = open_store()
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        parents = client.search_runs(
            experiments, f"tags.`mvp.folder` = '{key:032x}' and {IS_PARENT}"
        )
        if not parents:
            return "Not logged: this MLflow store does not hold these runs."
        run = parents[0] if len(folders) == 1 else _shared_run(client, parents[0], under)
        for file in files:
            client.log_artifact(run.info.run_id, str(file), under)
    except Exception as error:
        return f"Warning: the files are saved, but MLflow failed: {error!s:.300}"
    return f"Logged to the MLflow run {run.info.run_name!r}, under {under}/."


def _shared_run(client: Any, parent: Any, name: str) -> Any:
    experiment = parent.info.experiment_id
    earlier = client.search_runs([experiment], f"tags.`mvp.files` = '{name}'")
    tags = {"mvp.files": name}
    run = earlier[0] if earlier else client.create_run(experiment, tags=tags, run_name=name)
    client.set_terminated(run.info.run_id)
    return run
