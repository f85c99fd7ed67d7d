"""Opening the MLflow store: `MLFLOW_TRACKING_URI`, else mlflow.db in the working folder."""

from __future__ import annotations

import logging
import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from mvplatform.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_URI = "sqlite:///mlflow.db"
_SQLITE = "sqlite:///"
_BUSY_SECONDS = 20
_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri"}
_OPENS_ON_RUNS = {"mlflow.experimentKind": "custom_model_development"}
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    # MLflow's own default retries a dead server for minutes at every call.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


def tracking_uri() -> str:
    """The store's address, with a database file's path made absolute."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
    path = database(uri)
    return _SQLITE + quote(str(path.resolve()), safe="/:\\") if path else uri


def database(uri: str) -> Path | None:
    """The file of an embedded store."""
    is_file = uri.startswith(_SQLITE) and "?" not in uri
    return Path(unquote(uri.removeprefix(_SQLITE))) if is_file else None


def engine_uri(path: Path) -> str:
    """The address by which MLflow opens this file. SQLAlchemy 2.1 escapes it, and 2.0 does not."""
    import sqlalchemy

    uri = sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()
    if sqlalchemy.make_url(uri).database != str(path):
        raise UserError(f"A store at {path} needs SQLAlchemy 2.1, because of the `?` in its path.")
    return uri


def configure() -> None:
    """Settings that MLflow reads when it is imported. Telemetry is off unless it is turned on."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def open_store(uri: str | None = None) -> MlflowClient:
    """A client of the store, which is created if need be."""
    configure()
    from mlflow import MlflowClient

    logging.getLogger("alembic").setLevel(logging.WARNING)
    uri = uri or tracking_uri()
    if not (path := database(uri)):
        return MlflowClient(uri)
    if not path.exists():
        _create(path)
    check_version(path, _BUSY_SECONDS)
    _follow_move(path)
    return MlflowClient(engine_uri(path))


def experiment_id(client: Any, name: str, uri: str) -> str:
    from mlflow.exceptions import MlflowException

    if client.get_experiment_by_name(name) is None:
        path = database(uri)
        # Another process may create it first.
        with suppress(MlflowException):
            client.create_experiment(name, _artifact_root(path) if path else None, _OPENS_ON_RUNS)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        raise UserError(f"MLflow could not create the experiment {name!r}.")
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _artifact_root(path: Path) -> str:
    """MLflow decodes `%20` even in a plain path, so a path that needs escapes becomes a URI."""
    folder = path.with_name("mlruns")
    return folder.as_uri() if set("%?#;") & set(str(folder)) else str(folder)


def _create(path: Path) -> None:
    """MLflow's own creation is not atomic, so the file is moved into place when it is whole."""
    import filelock
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.with_name("mlruns").mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_name("mlruns") / ".lock"):
        if path.exists():
            return
        draft = path.with_name(".mlflow-draft") / path.name
        shutil.rmtree(draft.parent, ignore_errors=True)
        draft.parent.mkdir()
        try:
            SqlAlchemyStore(engine_uri(draft), _artifact_root(path)).engine.dispose()
            draft.rename(path)
        finally:
            shutil.rmtree(draft.parent, ignore_errors=True)


def check_version(path: Path, seconds: float) -> None:
    """Refuse a store of another MLflow, which would migrate it in place or fail midway.

    It imports no MLflow, and passes over a store that stays busy for this many seconds.
    """
    try:
        with closing(sqlite3.connect(path, timeout=seconds)) as connection:
            found = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return
        raise UserError(
            f"{path} is not an MLflow store ({error}). Move it away, or set MLFLOW_TRACKING_URI."
        ) from None
    if (latest := _latest_revisions()) and latest.isdisjoint(found or ()):
        raise UserError(
            f"{path} was made by another version of MLflow. If it is older, back it up and run "
            f"`mlflow db upgrade {shlex.quote(engine_uri(path))}`; if newer, upgrade MLflow. "
            "Or set MLFLOW_TRACKING_URI to another store."
        )


@cache
def _latest_revisions() -> set[str]:
    """The newest Alembic revision of the installed MLflow, read without importing it."""
    spec = find_spec("mlflow")
    assert spec and spec.origin
    scripts = Path(spec.origin).parent.glob("store/db_migrations/versions/*.py")
    text = b"\n".join(script.read_bytes() for script in scripts).decode()
    made, followed = (
        set(re.findall(rf"\n{key}\b.*?[\"'](\w+)", text)) for key in ("revision", "down_revision")
    )
    return made - followed


def _follow_move(path: Path) -> None:
    """MLflow records absolute artifact paths, and its API cannot change them after a move."""
    here = _artifact_root(path)
    with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        (recorded,) = connection.execute(query).fetchone() or ("",)
        before = recorded[: -len("/0")]
        if before == here or not before.endswith("mlruns") or _local(before).exists():
            return
        for table, column in _ARTIFACT_COLUMNS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                f"WHERE substr({column}, 1, length(:before)) = :before",
                {"here": here, "before": before},
            )


def _local(location: str) -> Path:
    from urllib.request import url2pathname

    return Path(url2pathname(location.removeprefix("file://")))
