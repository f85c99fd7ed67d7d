"""MLflow's list of runs: the names and tags in it, and a link that opens it with the scores."""

import json
import subprocess
from itertools import zip_longest
from typing import Any

from mlflow.entities import Dataset, DatasetInput
from mlflow.exceptions import MlflowException

from mvplatform.tracking.search import IS_PARENT, SUPERSEDED, current

_MARK = " (superseded)"
_VIEW = "mvp"
_MAX_LINKS = 5
_MAX_SCORES = 4


def run_name(about: dict[str, Any], seed: int | None) -> str:
    parts = [f"{about['method']} on {about['data']['name']}", about["variant"]]
    return ", ".join(filter(None, parts))[:200] + ("" if seed is None else f", seed {seed}")


def first_tags(about: dict[str, Any], commit: str) -> dict[str, str]:
    """The tags that a parent run and its child runs share."""
    tags = {
        "method": about["method"][:1000],
        "variant": about["variant"][:1000],
        "mlflow.source.git.commit": commit,
        "mvp.identity": about["identity"],
        "mvp.data": about["data"]["fingerprint"],
        "mvp.protocol": about["protocol"],
    }
    return {key: value for key, value in tags.items() if value}


def git_commit(folder: str) -> str:
    """The commit that is checked out in this folder, or nothing."""
    command = ["git", "rev-parse", "--verify", "HEAD"]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def log_dataset(client: Any, run_id: str, data: dict[str, Any]) -> None:
    """Fill in MLflow's Dataset column."""
    source = json.dumps({"tags": {"source": data["source"]}})
    profile = json.dumps({"num_rows": data["samples"]})
    dataset = Dataset(data["name"][:500], data["fingerprint"][:12], "code", source, profile=profile)
    try:
        client.log_inputs(run_id, [DatasetInput(dataset)])
    except MlflowException:
        # Of two runs that register new data at once, MLflow fails the second. Now it is known.
        client.log_inputs(run_id, [DatasetInput(dataset)])


def supersede(client: Any, experiment: str, run_id: str, lineage: str) -> None:
    """Mark other runs of this recipe and data if their code differs or their seeds are repeated."""
    runs = client.search_runs([experiment], f"tags.`mvp.lineage` = '{lineage}'")
    (own,) = (run for run in runs if run.info.run_id == run_id)
    if newer := own.data.tags.get(SUPERSEDED):
        if any(run.info.run_id == newer and _repeats(run, own) for run in runs):
            return
        client.delete_tag(run_id, SUPERSEDED)
        client.update_run(run_id, name=own.info.run_name.removesuffix(_MARK))
    for run in (run for run in current(runs) if run is not own):
        if not _same_code(own, run) or _repeats(own, run):
            client.set_tag(run.info.run_id, SUPERSEDED, run_id)
            # Renaming writes back the status that it read, which could undo another process's end.
            if run.info.status != "RUNNING":
                name = run.info.run_name.removesuffix(_MARK) + _MARK
                client.update_run(run.info.run_id, name=name)


def _same_code(first: Any, second: Any) -> bool:
    return bool(first.data.tags["mvp.identity"] == second.data.tags["mvp.identity"])


def _repeats(new: Any, old: Any) -> bool:
    """Only the later of two runs repeats the other, so runs that end together leave one current."""
    if "RUNNING" in (new.info.status, old.info.status):
        return False
    is_later = (new.info.end_time, new.info.run_id) > (old.info.end_time, old.info.run_id)
    return is_later and _same_code(new, old) and _seeds(old) <= _seeds(new)


def _seeds(run: Any) -> set[str]:
    return set(filter(str.isdigit, run.data.tags.get("mvp.seeds", "").split(",")))


def links(client: Any, address: str) -> dict[str, str]:
    """For the experiments with the newest runs, a link to their list with the scores as columns."""
    held = [
        (runs, experiment)
        for experiment in client.search_experiments()
        if (runs := client.search_runs([experiment.experiment_id], IS_PARENT, max_results=100))
    ]
    found = {}
    for runs, experiment in sorted(held, key=lambda x: -x[0][0].info.start_time)[:_MAX_LINKS]:
        number, view = experiment.experiment_id, json.dumps(_view(runs))
        client.set_experiment_tag(number, f"mlflow.sharedViewState.{_VIEW}", view)
        query = f"viewStateShareKey={_VIEW}&workflowType=machine_learning"
        found[experiment.name] = f"{address}/#/experiments/{number}/runs?{query}"
    return found


def _view(runs: list[Any]) -> dict[str, Any]:
    """What the UI's Share button saves: the parent runs, best first by the newest one's metric."""
    own = [json.loads(run.data.tags.get("mvp.metrics", "{}")) for run in runs]
    ascending = {key: is_lower for metrics in own for key, is_lower in metrics.items()}
    # The first metrics of each task. Runs of earlier releases do not list theirs.
    keys = [key for firsts in zip_longest(*own) for key in firsts if key]
    keys = keys or [key for run in runs for key in run.data.metrics if key.endswith("_mean")]
    scores = [f"metrics.`{key}`" for key in list(dict.fromkeys(keys))[:_MAX_SCORES]]
    widths = {"attributes.`Run Name`": 400, "runDateAndNestInfo": 150}
    widths |= dict.fromkeys([*scores, "tags.`method`"], 130) | {"datasets": 200}
    view = {
        "searchFilter": IS_PARENT,
        "selectedColumns": [
            *scores,
            "tags.`method`",
            "attributes.`Dataset`",
            "attributes.`Version`",
        ],
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    if ascending:
        view |= {"orderByKey": scores[0], "orderByAsc": ascending[keys[0]]}
    return view
