"""Seeds on a Ray cluster. Data goes out and results come back, so workers need no shared disk."""

import logging
import tempfile
from concurrent import futures
from pathlib import Path
from typing import Any

from mvplatform.errors import UserError
from mvplatform.evaluation.plan import Inputs, Plan
from mvplatform.evaluation.trial import Log
from mvplatform.execution.workers import Files, run_in_worker
from mvplatform.recipe.document import Document, map_paths
from mvplatform.recipe.recipe import Recipe
from mvplatform.records.identity import digest, files_named

RETRIES = 3


class Cluster:
    """Each seed takes one core, and a GPU if the cluster has any. Ray repeats a lost seed."""

    def __init__(self, address: str, slots: int | None, device: str) -> None:
        try:
            import ray
        except ImportError:
            raise UserError(
                '--ray needs Ray. In a clone of mvplatform, run: pip install ".[ray]"'
            ) from None
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UserError(f"Cannot reach a Ray cluster at {address}: {error}") from None
        self._ray, resources = ray, ray.cluster_resources()
        gpus = int(device != "cpu" and resources.get("GPU", 0) > 0)
        self.slots = slots or max(1, int(resources.get("GPU" if gpus else "CPU", 1)))
        self._device = "auto" if gpus else device
        self._remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES)(_run_remote)
        self._sent: dict[str, Any] = {}

    def submit(self, plan: Plan, seed: int, log: Log) -> futures.Future[Files]:
        key = Inputs.key(plan.recipe) + repr(plan.recipe.splitter)
        if key not in self._sent:
            self._sent = {key: self._ray.put(plan.inputs)}
        values, files = plan.recipe.dump(), dict[str, bytes]()

        def packed(name: str) -> str:
            for file in files_named(name):
                files[f"{digest(name)}/{file.relative_to(Path(name).parent)}"] = file.read_bytes()
            return f"{digest(name)}/{Path(name).name}"

        values["model"] = map_paths(values["model"], packed)
        return self._remote.remote(values, files, self._sent[key], seed, self._device).future()

    def close(self) -> None:
        self._ray.shutdown()


def _run_remote(
    values: dict[str, Any], files: Files, inputs: Inputs, seed: int, device: str
) -> Files:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        values["model"] = map_paths(values["model"], lambda name: str(Path(folder, name)))
        return run_in_worker(lambda: Plan(Recipe.of(Document.read(values)), inputs), seed, device)
