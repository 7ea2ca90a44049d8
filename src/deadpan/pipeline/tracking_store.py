"""The workspace's own MLflow store, and its UI.

MLflow records artifact locations as absolute URIs. When the workspace has moved, they are rewritten on first use.
"""

import logging
import os
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError

EXPERIMENT = "deadpan"
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


class TrackingError(DeadpanError):
    """MLflow cannot be reached, or cannot write."""


def connect(root: Path) -> tuple[Any, str | None]:
    """A client of the server at MLFLOW_TRACKING_URI, or else of the workspace's store, with its artifact location."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # the default waits minutes for a stopped server
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # it logs each error that it raises, with a traceback
    server = os.environ.get("MLFLOW_TRACKING_URI")
    with tracking_errors():
        uri, artifacts = (server, None) if server else embedded_store(root)
        return MlflowClient(uri, uri), artifacts


@contextmanager
def tracking_errors() -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:  # its text can hold the address, and so a password
        place = "the server at MLFLOW_TRACKING_URI" if os.environ.get("MLFLOW_TRACKING_URI") else "mlflow/mlflow.db"
        raise TrackingError(
            f"MLflow cannot use {place} ({error.error_code}). Check that it is running and writable, then run again: "
            "finished steps are kept. Without MLFLOW_TRACKING_URI, runs are tracked in the workspace."
        ) from None


def embedded_store(root: Path) -> tuple[str, str]:
    """The tracking URI and the artifact location."""
    database, artifacts = root / "mlflow/mlflow.db", (root / "mlflow/artifacts").as_uri()
    database.parent.mkdir(exist_ok=True)
    if database.exists():
        _relocate(database, artifacts)
    else:
        _create(database)
    return f"sqlite:///{database}", artifacts


def ui_command(root: Path, port: int) -> list[str]:
    """The MLflow server, on loopback."""
    uri, artifacts = embedded_store(root)
    arguments = ["--backend-store-uri", uri, "--default-artifact-root", artifacts, "--host", "127.0.0.1"]
    settings = ["--env-file", str(root / "mlflow/server.env")]
    return [sys.executable, "-P", "-m", "mlflow", *settings, "server", *arguments, f"--port={port}"]


def _create(database: Path) -> None:
    from mlflow import MlflowClient

    # MLflow's migrations take seconds and cannot resume, so the database gets its name only once they are done.
    with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
        MlflowClient(f"sqlite:///{scratch}/new.db").search_experiments()
        Path(scratch, "new.db").rename(database)


def _relocate(database: Path, artifacts: str) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone():
            return
        found = connection.execute("SELECT artifact_location FROM experiments WHERE name = ?", [EXPERIMENT]).fetchone()
        if found and found[0] != artifacts:
            for table, column in _LOCATIONS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": found[0], "new": artifacts},
                )
