"""Mirrors result folders in MLflow: a parent run for each, and a child for each seed."""

from __future__ import annotations

import csv
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

from mvplatform.errors import UserError
from mvplatform.records import identity
from mvplatform.records.folder import RunFolder
from mvplatform.tracking import store

FLUSH_SECONDS = 5
Point = tuple[int, str, float]


class Tracker:
    """The connection. After a failure it warns once and does nothing: the folder is the record."""

    def __init__(self, experiment: str, models: bool | None, warn: Callable[[str], None]) -> None:
        self.warn, self.failed = warn, False
        self.uri = store.tracking_uri()
        # Graph and kernel models hold training rows, which must not leave the machine unasked.
        self.models = bool(store.database(self.uri)) if models is None else models
        try:
            self.client = store.open_store()
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment
            self.experiment = store.experiment_id(self.client, name)
        except UserError:
            raise
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        self.failed = True
        cause = str(error).strip().partition("\n")[0] or repr(error)
        self.warn(
            f"MLflow failed: {cause[:300]}\nThe results are kept in "
            "their folder. Run the same command again to send them."
        )


def _guarded(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def guarded(self: TrackedRun, *arguments: Any) -> None:
        if self.tracker and not self.tracker.failed:
            try:
                method(self, *arguments)
            except Exception as error:
                self.tracker.fail(error)

    return guarded


class TrackedRun:
    """The MLflow runs of one folder. Runs that an earlier attempt left are taken up again."""

    def __init__(self, tracker: Tracker | None, folder: RunFolder, about: dict[str, Any]) -> None:
        self.tracker, self.folder, self.about = tracker, folder, about
        self._ids: dict[int | None, str] = {}
        self._status: dict[int | None, str] = {}
        self._sent_until: dict[int, int] = {}
        self._waiting: list[Point] = []
        self._flushed_at = time.monotonic()

    @property
    def _client(self) -> Any:
        assert self.tracker
        return self.tracker.client

    @_guarded
    def open(self, complete: bool) -> None:
        """Find earlier runs, and send the finished seeds that they lack."""
        assert self.tracker
        query = f"tags.`mvp.folder` = '{self.folder.key}'"
        found = (
            [] if self.folder.is_new else self._client.search_runs([self.tracker.experiment], query)
        )
        finished = self.folder.finished_seeds()
        for run in found:
            seed = int(run.data.tags["mvp.seed"]) if "mvp.seed" in run.data.tags else None
            self._ids[seed], self._status[seed] = run.info.run_id, run.info.status
            if seed is not None and run.info.status == "FINISHED":
                if "mvp.model" not in run.data.tags and seed in finished:
                    self._send_model(seed)
            elif seed is not None:
                histories = (
                    self._client.get_metric_history(run.info.run_id, key)
                    for key in run.data.metrics
                )
                self._sent_until[seed] = max((m.step for h in histories for m in h), default=0)
        unsent = [s for s in finished if self._status.get(s) != "FINISHED"]
        if unsent or not complete or self._status.get(None) != "FINISHED":
            self._start(None)
        for seed in unsent:
            self.start_seed(seed)
            self.finish_seed(seed)
        for seed, status in list(self._status.items()):
            if seed is not None and status == "RUNNING":
                self._end(seed, "KILLED")

    @_guarded
    def start_seed(self, seed: int) -> None:
        self._waiting = []
        self._start(seed)

    @_guarded
    def log(self, seed: int, step: int, values: Mapping[str, float]) -> None:
        self._waiting += [(step, name, float(value)) for name, value in values.items()]
        if time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self._send_curves(seed, self._waiting)
            self._waiting, self._flushed_at = [], time.monotonic()

    @_guarded
    def finish_seed(self, seed: int) -> None:
        record, path = self.folder.record(seed), self.folder.seed(seed)
        with (path / "curves.csv").open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file)
            self._send_curves(
                seed, [(int(r["step"]), r["name"], float(r["value"] or "nan")) for r in rows]
            )
        values = record["metrics"] | {f"validation_{k}": v for k, v in record["validation"].items()}
        values |= {"seconds": record["seconds"]["total"], "parameters": record["parameters"]}
        values |= identity.flatten(record["rates"])
        tags = {"mvp.masks": record["masks"], "mvp.chosen": json.dumps(record["chosen"])[:4000]}
        self._send(seed, [(0, name, value) for name, value in values.items()], tags=tags)
        self._send_model(seed)
        self._end(seed, "FINISHED")

    @_guarded
    def finish(self, summary: dict[str, Any]) -> None:
        if self._status[None] == "FINISHED":
            return
        spreads = summary["metrics"] | {"seconds": summary["seconds"]["total"]}
        # MLflow shows the value at the highest step, so more seeds replace the means of fewer.
        step = len(summary["seeds"])
        points = [(step, f"{k}_{s}", v[s]) for k, v in spreads.items() for s in ("mean", "std")]
        self._send(None, points, tags={"mvp.seeds": ",".join(map(str, summary["seeds"]))})
        for name in ("recipe.yaml", "result.json"):
            self._client.log_artifact(self._ids[None], str(self.folder.path / name))
        self._end(None, "FINISHED")

    @_guarded
    def stop(self, status: str, reason: str, seeds: Iterable[int | None] | None = None) -> None:
        """End these runs, or all that are open, as FAILED or KILLED."""
        for seed in list(self._status) if seeds is None else seeds:
            if self._status.get(seed) == "RUNNING":
                self._send(seed, [], tags={"mvp.error": reason[:4000]})
                self._end(seed, status)

    def _start(self, seed: int | None) -> None:
        assert self.tracker
        about = self.about
        # A param cannot change, and the name of a file may when the same run resumes.
        params = {k: v for k, v in about["settings"].items() if not _NAMES_A_FILE.search(k)}
        if seed in self._ids:
            self._client.update_run(self._ids[seed], "RUNNING")
        else:
            params["data"] = about["data"]["name"]
            tags = {
                "mvp.folder": self.folder.key,
                "mvp.identity": about["identity"],
                "mvp.data": about["data"]["fingerprint"],
                "mvp.protocol": about["protocol"],
            }
            if seed is not None:
                tags |= {"mvp.seed": str(seed), "mlflow.parentRunId": self._ids[None]}
            name = about["name"][:200] + ("" if seed is None else f" seed {seed}")
            run = self._client.create_run(self.tracker.experiment, tags=tags, run_name=name)
            self._ids[seed] = run.info.run_id
        self._status[seed] = "RUNNING"
        self._send(seed, [], params | ({} if seed is None else {"seed": seed}))

    def _end(self, seed: int | None, status: str) -> None:
        self._client.set_terminated(self._ids[seed], status)
        self._status[seed] = status

    def _send_model(self, seed: int) -> None:
        if self.tracker and self.tracker.models:
            from mvplatform.tracking.pyfunc import log_model

            log_model(self._client, self._ids[seed], self.folder.seed(seed) / "model")
            self._send(seed, [], tags={"mvp.model": "logged"})

    def _send_curves(self, seed: int, points: list[Point]) -> None:
        sent = self._sent_until.get(seed, 0)
        if new := [(step, f"curve/{name}", value) for step, name, value in points if step > sent]:
            self._send(seed, new)
            self._sent_until[seed] = max(step for step, _, _ in new)

    def _send(
        self, seed: int | None, points: list[Point], params: Any = (), tags: Any = ()
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self._client.log_batch(
            self._ids[seed],
            [Metric(_legal(name), value, now, step) for step, name, value in points],
            [Param(_legal(key), str(value)[:6000]) for key, value in dict(params).items()],
            [RunTag(key, value) for key, value in dict(tags).items()],
        )


_NAMES_A_FILE = re.compile(r"^views|^folds$|\.path$|_file$")


def _legal(key: str) -> str:
    """MLflow refuses a key such as `P@5`."""
    return re.sub(r"[^\w\-./ ]|(?<![^/])[./]+|/$", "_", key.replace("@", "_at_"))[:250]
