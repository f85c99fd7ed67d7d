"""One result folder in MLflow: a parent run, and a child run for each seed."""

from __future__ import annotations

import csv
import json
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xxhash
from mlflow.entities import Metric, Param, RunTag

from mvplatform.tracking import listing
from mvplatform.tracking.models import log_model

FLUSH_SECONDS = 5
_BATCH = 1000
_NAMES_A_FILE = re.compile(r"^views|^folds$|\.path$|_file$")
Point = tuple[int, str, float]


class Mirror:
    """Sends a folder to MLflow, reusing an earlier attempt's runs. Seed None is the parent."""

    def __init__(
        self, client: Any, experiment: str, commit: str, path: str, about: dict[str, Any]
    ) -> None:
        """`about` is the start of the summary, with what `mirroring.describe` adds."""
        self.client, self.experiment, self.commit = client, experiment, commit
        self.path, self.about = Path(path), about
        self._parent_tags: dict[str, str] = {}
        self._ids: dict[int | None, str] = {}
        self._status: dict[int | None, str] = {}
        self._sent_until: dict[int, int] = {}
        self._waiting: list[Point] = []
        self._flushed_at = time.monotonic()

    def catch_up(self, is_new: bool, finished: list[int], complete: bool) -> None:
        """Find earlier runs, and send the finished seeds that they lack."""
        query = f"tags.`mvp.folder` = '{self.about['key']}'"
        for run in [] if is_new else self.client.search_runs([self.experiment], query):
            seed = int(run.data.tags["mvp.seed"]) if "mvp.seed" in run.data.tags else None
            self._ids[seed], self._status[seed] = run.info.run_id, run.info.status
            if seed is None:
                self._parent_tags = run.data.tags
            elif run.info.status == "FINISHED" and seed in finished:
                self._send_scores(seed, run.data.metrics)
                if "mvp.model" not in run.data.tags:
                    self._send_model(seed)
            else:
                histories = (
                    self.client.get_metric_history(run.info.run_id, key) for key in run.data.metrics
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

    def start_seed(self, seed: int) -> None:
        self._waiting = []
        self._start(seed)

    def log(self, seed: int, step: int, values: Mapping[str, float]) -> None:
        self._waiting += [(step, name, float(value)) for name, value in values.items()]
        if time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self._send_curves(seed, self._waiting)
            self._waiting, self._flushed_at = [], time.monotonic()

    def finish_seed(self, seed: int) -> None:
        with (self.path / f"seed-{seed}/curves.csv").open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file)
            self._send_curves(
                seed, [(int(r["step"]), r["name"], float(r["value"] or "nan")) for r in rows]
            )
        self._send_scores(seed, {})
        self._send_model(seed)
        self._end(seed, "FINISHED")

    def finish(self, serving: dict[str, Any] | None) -> None:
        """Bring the parent up to date with the folder, and with the model that is for `serving`."""
        self._waiting, about, parent = [], self.about, self._ids[None]
        tags = {
            "mvp.identity": about["identity"],
            "mvp.lineage": about["lineage"],
            "mvp.result": _checksum(self.path / "result.json"),
        }
        if len(place := json.dumps({key: about[key] for key in ("name", "cell")})) < 5000:
            tags["mvp.place"] = place
        if tags["mvp.result"] != self._parent_tags.get("mvp.result"):
            self._send_summary()
        if serving:
            folder = self.path / serving["folder"]
            tags |= {"model": serving["fitted_on"], "mvp.model": _checksum(folder / "model.json")}
            if tags["mvp.model"] != self._parent_tags.get("mvp.model"):
                log_model(self.client, parent, folder, serving)
        if not tags.items() <= self._parent_tags.items():
            self._send(None, [], tags=tags)
        if self._status[None] != "FINISHED":
            self._end(None, "FINISHED")
        listing.supersede(self.client, self.experiment, parent, about["lineage"])

    def stop(self, status: str, reason: str, seeds: Iterable[int | None] | None = None) -> None:
        """End these runs, or all that are open, as FAILED or KILLED."""
        for seed in list(self._status) if seeds is None else seeds:
            if self._status.get(seed) == "RUNNING":
                self._send(seed, [], tags={"mvp.error": reason[:4000]})
                self._end(seed, status)

    def _start(self, seed: int | None) -> None:
        about = self.about
        # A param cannot change, and the name of a file may when the same run resumes.
        params = {k: v for k, v in about["settings"].items() if not _NAMES_A_FILE.search(k)}
        if seed in self._ids:
            self.client.update_run(self._ids[seed], "RUNNING")
        else:
            params |= {"data": about["data"]["name"], "method": about["method"]}
            tags = listing.first_tags(about, self.commit) | {"mvp.folder": about["key"]}
            if seed is None:
                tags |= {"mvp.lineage": about["lineage"], "mvp.seeds": "none yet"}
            else:
                tags |= {"mvp.seed": str(seed), "mlflow.parentRunId": self._ids[None]}
            name = listing.run_name(about, seed)
            run = self.client.create_run(self.experiment, tags=tags, run_name=name)
            self._ids[seed] = run.info.run_id
            listing.log_dataset(self.client, run.info.run_id, about["data"])
        self._status[seed] = "RUNNING"
        self._send(seed, [], params | ({} if seed is None else {"seed": seed}))

    def _end(self, seed: int | None, status: str) -> None:
        self.client.set_terminated(self._ids[seed], status)
        self._status[seed] = status

    def _send_scores(self, seed: int, known: Mapping[str, float]) -> None:
        """Send the scores that MLflow lacks, such as those of a metric that was added later."""
        record = json.loads((self.path / f"seed-{seed}/result.json").read_bytes())
        values = record["metrics"] | {f"validation_{k}": v for k, v in record["validation"].items()}
        values |= _times(record) | {"parameters": record["parameters"]}
        for corruptor, rates in record["rates"].items():
            values |= {f"{corruptor}.{name}": rate for name, rate in rates.items()}
        tags = {"mvp.masks": record["masks"], "mvp.chosen": json.dumps(record["chosen"])[:4000]}
        if new := [(0, k, v) for k, v in values.items() if known.get(_legal(k)) != v]:
            self._send(seed, new, tags=tags)

    def _send_summary(self) -> None:
        summary = json.loads((self.path / "result.json").read_bytes())
        spreads = summary["metrics"] | _times(summary)
        # MLflow shows the value at the highest step, so more seeds replace the means of fewer.
        step = len(summary["seeds"])
        points = [(step, f"{k}_{s}", v[s]) for k, v in spreads.items() for s in ("mean", "std")]
        lower = {_legal(f"{k}_mean"): k in summary["lower_is_better"] for k in summary["metrics"]}
        tags = {"mvp.seeds": ",".join(map(str, summary["seeds"])), "mvp.metrics": json.dumps(lower)}
        self._send(None, points, tags=tags)
        for name in ("recipe.yaml", "result.json"):
            self.client.log_artifact(self._ids[None], self.path / name)

    def _send_model(self, seed: int) -> None:
        if self.about["models"]:
            log_model(self.client, self._ids[seed], self.path / f"seed-{seed}" / "model")
            self._send(seed, [], tags={"mvp.model": "logged"})

    def _send_curves(self, seed: int, points: list[Point]) -> None:
        sent = self._sent_until.get(seed, 0)
        if new := [(step, f"curve/{name}", value) for step, name, value in points if step > sent]:
            for start in range(0, len(new), _BATCH):
                self._send(seed, new[start : start + _BATCH])
            self._sent_until[seed] = max(step for step, _, _ in new)

    def _send(
        self, seed: int | None, points: list[Point], params: Any = (), tags: Any = ()
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            self._ids[seed],
            [Metric(_legal(name), value, now, step) for step, name, value in points],
            [Param(_legal(key), str(value)[:6000]) for key, value in dict(params).items()],
            [RunTag(key, value) for key, value in dict(tags).items()],
        )


def _times(record: dict[str, Any]) -> dict[str, Any]:
    names = {"total": "seconds", "cpu": "cpu_seconds"}
    return {names[key]: value for key, value in record["seconds"].items() if key in names}


def _checksum(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(path.read_bytes())


def _legal(key: str) -> str:
    """MLflow refuses a key such as `P@5`."""
    return re.sub(r"[^\w\-./ ]|(?<![^/])[./]+|/$", "_", key.replace("@", "_at_"))[:250]
