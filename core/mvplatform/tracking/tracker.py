"""The training side of tracking. It only posts messages, so it never waits for MLflow."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mvplatform.tracking import store
from mvplatform.tracking.service import Service


class _Process:
    """The service on another core. It ends when its input closes, however this process ends."""

    def __init__(self) -> None:
        paths = os.pathsep.join(str(path) for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mvplatform.tracking.service"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C must not reach it: it has yet to record that.
        )

    def post(self, line: str) -> None:
        assert self._process.stdin
        with suppress(OSError):  # It has ended, and `wait` says why.
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> str:
        assert self._process.stdout
        failure, status = self._process.stdout.read().decode(), self._process.wait()
        return failure or (f"its process ended with status {status}" if status else "")

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class _Thread:
    """The service in this process, which spares it another import of MLflow."""

    def __init__(self) -> None:
        self._service = Service()
        self._thread = threading.Thread(target=self._service.run, name="tracker", daemon=True)
        self._thread.start()
        self.post, self.is_alive = self._service.post, self._thread.is_alive

    def wait(self) -> str:
        self._thread.join()
        return self._service.failure

    def close(self) -> None:
        self.post(json.dumps(["end"]))


class Tracker:
    """Mirrors result folders in MLflow. After a failure it warns once and does nothing.

    Make it as early as possible: MLflow is then imported while this process imports torch.
    """

    _used_before = False

    def __init__(self) -> None:
        store.configure()
        self.uri = store.tracking_uri()
        self.database = store.database(self.uri)
        # A thread cannot be stopped, so only a file, which always answers, is left to one.
        in_thread = self.database and (Tracker._used_before or "mlflow" in sys.modules)
        self._service = _Thread() if in_thread else _Process()
        Tracker._used_before = True
        self._is_over = False

    def close(self) -> None:
        self._service.close()

    @contextmanager
    def session(self, experiment: str, warn: Callable[[str], None]) -> Iterator[None]:
        """At its end all is sent, and an error marks the open runs as FAILED or KILLED."""
        if self.database and self.database.exists():
            store.check_version(self.database, seconds=0)
        self._warn = warn
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment
        self._post("connect", self.uri, name, str(Path.cwd()))
        try:
            yield
            self._post("end")
            self._wait()
        except BaseException as error:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            self._post("end", status, str(error) or "interrupted")
            self._wait()
            raise

    def open(self, folder: Path, about: dict[str, Any]) -> Callable[..., None]:
        """A function that posts calls to this folder's `Mirror`."""
        self._post("open", path := str(folder.resolve()), about)
        return lambda method, *arguments: self._post(method, path, *arguments)

    def _post(self, *message: Any) -> None:
        if not self._service.is_alive():
            self._wait()
        elif not self._is_over:
            self._service.post(json.dumps(message, default=float))

    def _wait(self) -> None:
        if self._is_over:
            return
        failure, self._is_over = self._service.wait(), True
        if failure:
            self._warn(
                f"MLflow failed: {failure}\nThe results are kept in their folder. "
                "Run the same command again to send them."
            )
