"""Opening the MLflow store: `MLFLOW_TRACKING_URI`, else mlflow.db in the working folder."""

from __future__ import annotations

import logging
import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mvplatform.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_URI = "sqlite:///mlflow.db"
_SQLITE = "sqlite:///"
_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri"}


def tracking_uri() -> str:
    """The store's address, with a database file's path made absolute."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
    return _SQLITE + str(Path(uri.removeprefix(_SQLITE)).resolve()) if _is_file(uri) else uri


def database(uri: str) -> Path | None:
    """The file of an embedded store."""
    return Path(uri.removeprefix(_SQLITE)) if _is_file(uri) else None


def _is_file(uri: str) -> bool:
    return uri.startswith(_SQLITE) and "?" not in uri


def open_store() -> MlflowClient:
    """A client of the store, which is created if need be. Telemetry is off unless turned on."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    # MLflow's own default retries a dead server for minutes at every call.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    from mlflow import MlflowClient

    logging.getLogger("alembic").setLevel(logging.WARNING)
    uri = tracking_uri()
    if path := database(uri):
        if not path.exists():
            _create(path)
        _check_schema(path)
        _follow_move(path)
    return MlflowClient(uri)


def experiment_id(client: MlflowClient, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if client.get_experiment_by_name(name) is None:
        path = database(tracking_uri())
        # Another process may create it first.
        with suppress(MlflowException):
            client.create_experiment(name, str(path.with_name("mlruns")) if path else None)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        raise UserError(f"MLflow could not create the experiment {name!r}.")
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _create(path: Path) -> None:
    """MLflow's own creation is neither locked nor atomic, so the file is linked in when whole."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mlflow-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        SqlAlchemyStore(_SQLITE + str(draft), str(path.with_name("mlruns"))).engine.dispose()
        with suppress(FileExistsError):
            os.link(draft, path)


def _check_schema(path: Path) -> None:
    """Opening an older store would migrate it in place, or fail midway."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            found = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"{path} is not an MLflow store ({error}). Move it away, or set MLFLOW_TRACKING_URI."
        ) from None
    if found != (_get_latest_schema_revision(),):
        raise UserError(
            f"{path} was made by another version of MLflow. If it is older, back it up and run "
            f"`mlflow db upgrade {_SQLITE}{path}`; if newer, upgrade MLflow. "
            "Or set MLFLOW_TRACKING_URI to another store."
        )


def _follow_move(path: Path) -> None:
    """MLflow records absolute artifact paths, which a moved working folder leaves behind."""
    here = str(path.with_name("mlruns"))
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        (recorded,) = connection.execute(query).fetchone() or ("",)
        before = Path(recorded).parent
        if before.name != "mlruns" or str(before) == here or before.exists():
            return
        for table, column in _ARTIFACT_COLUMNS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                f"WHERE substr({column}, 1, length(:before)) = :before",
                {"here": here, "before": str(before)},
            )
