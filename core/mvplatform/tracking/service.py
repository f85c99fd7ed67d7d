"""The MLflow side of tracking: it carries out the tracker's messages, in their order.

A message is a line of JSON: `connect`, `open` for each folder, the calls of that folder's
`Mirror`, and `end`. Run as a module, it reads them from its input and prints why it failed.
"""

from __future__ import annotations

import json
import math
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from mvplatform.startup import importing
from mvplatform.tracking import store

PATIENCE_SECONDS = 5
"""Once training is over, a server that leaves a request unanswered for this long is given up."""
_UPLOAD_BYTES_A_SECOND = 100_000
_GRACE_SECONDS = 2
"""After Ctrl-C, the backlog gets this long, and then the open runs are closed."""


class _TimedClient:
    """MLflow's client, which also tells when the answer to its current call is due."""

    def __init__(self, client: Any) -> None:
        self._client, self.due = client, math.inf
        self.patience = float(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", PATIENCE_SECONDS))

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            paths = [x for x in arguments if isinstance(x, Path)]
            size = sum(file.stat().st_size for x in paths for file in [x, *x.rglob("*")])
            self.due = time.monotonic() + self.patience + size / _UPLOAD_BYTES_A_SECOND
            try:
                plain = (str(x) if isinstance(x, Path) else x for x in arguments)
                return getattr(self._client, name)(*plain, **options)
            finally:
                self.due = math.inf

        return call


class Service:
    def __init__(self) -> None:
        self.failure = ""
        self.ending: list[str] | None = None
        """Set once training is over: empty, or the status and the reason of an early end."""
        self._messages: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self._server: _TimedClient | None = None

    def post(self, line: str | bytes) -> None:
        message = json.loads(line)
        if message[0] == "end":
            self.ending = self.ending or message[1:]
        self._messages.put(message)

    def run(self) -> None:
        try:
            kind, *arguments = self._messages.get()
            if kind == "connect":
                self._serve(*arguments)
        except Exception as error:
            self.failure = str(error).strip().partition("\n")[0][:500] or repr(error)

    def silence(self) -> str:
        """Why to stop waiting for the server, if training is over and its answer is overdue."""
        if self.ending is None or not self._server or time.monotonic() < self._server.due:
            return ""
        return f"the server gave no answer within {self._server.patience:g} seconds."

    def _serve(self, uri: str, name: str, working_folder: str) -> None:
        client = _TimedClient(store.open_store(uri))
        from mvplatform.tracking.listing import git_commit
        from mvplatform.tracking.mirror import Mirror

        self._server = None if store.database(uri) else client
        experiment = store.experiment_id(client, name, uri)
        commit = git_commit(working_folder)
        mirrors: dict[str, Mirror] = {}
        deadline = math.inf
        while (message := self._messages.get())[0] != "end" and time.monotonic() < deadline:
            if self.ending and self.ending[0] == "KILLED":
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            kind, path, *arguments = message
            if kind == "open":
                mirrors[path] = Mirror(client, experiment, commit, path, *arguments)
            else:
                getattr(mirrors[path], kind)(*arguments)
        for mirror in mirrors.values() if self.ending else ():
            mirror.stop(*self.ending or ())


def main() -> NoReturn:
    service, reply = Service(), os.dup(1)
    os.dup2(2, 1)  # Whatever a library prints is no part of the reply.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def leave(failure: str) -> NoReturn:
        with suppress(OSError):
            os.write(reply, failure.encode(errors="replace"))
        os._exit(0)

    def listen() -> None:
        try:
            for line in sys.stdin.buffer:
                service.post(line)
        finally:
            leave("")

    def watch() -> None:
        while not (failure := service.silence()):
            time.sleep(0.1)
        leave(failure)

    for job in (listen, watch):
        threading.Thread(target=job, daemon=True).start()
    with importing():
        import_module("mvplatform.tracking.mirror")
        if store.database(store.tracking_uri()):
            import_module("mlflow.store.tracking.sqlalchemy_store")
    service.run()
    leave(service.failure)


if __name__ == "__main__":
    main()
