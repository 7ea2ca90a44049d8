"""The workspace's own MLflow store, and its UI.

MLflow records artifact locations as absolute URIs. When the workspace has moved, they are rewritten on first use.
"""

from __future__ import annotations

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NoReturn

EXPERIMENT = "deadpan"
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def embedded_store(root: Path) -> tuple[str, str]:
    """The tracking URI and the artifact location."""
    database, artifacts = root / "mlflow/mlflow.db", (root / "mlflow/artifacts").as_uri()
    database.parent.mkdir(exist_ok=True)
    if database.exists():
        _relocate(database, artifacts)
    else:
        _create(database)
    return f"sqlite:///{database}", artifacts


def serve_ui(root: Path, port: int) -> NoReturn:
    """Replace this process with the MLflow server, on loopback."""
    uri, artifacts = embedded_store(root)
    arguments = ["--backend-store-uri", uri, "--default-artifact-root", artifacts, "--host", "127.0.0.1"]
    settings = ["--env-file", str(root / "mlflow/server.env")]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "mlflow", *settings, "server", *arguments, f"--port={port}"])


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
