"""MLflow runs: a parent for each flow and a child for each step."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from deadpan.errors import DeadpanError
from deadpan.pipeline.tracking_store import EXPERIMENT, embedded_store
from deadpan.pipeline.workspace import Workspace
from deadpan.records import Metrics, read_jsonl

_TABLE_ROWS = 200


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        server = os.environ.get("MLFLOW_TRACKING_URI")
        uri, artifacts = (server, None) if server else embedded_store(workspace.root)
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # the default waits minutes for a stopped server
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        try:
            self.client = MlflowClient(uri)
            found = self.client.get_experiment_by_name(EXPERIMENT)
            self.experiment = found.experiment_id if found else self.client.create_experiment(EXPERIMENT, artifacts)
            if found and found.lifecycle_stage == "deleted":  # its name stays taken
                self.client.restore_experiment(self.experiment)
        except MlflowException as error:
            place = "the server at MLFLOW_TRACKING_URI" if server else "mlflow/mlflow.db"
            raise DeadpanError(
                f"MLflow cannot use {place} ({error.error_code}). Check that it is running and writable; "
                "without MLFLOW_TRACKING_URI, runs are tracked in the workspace."
            ) from None
        self.tags = {
            "deadpan.version": version("deadpan"),
            "deadpan.profile": workspace.params.profile,
            "mlflow.source.name": "deadpan",
            "mlflow.source.git.commit": workspace.git("rev-parse", "HEAD") or "none",
            "deadpan.uncommitted_changes": str(bool(workspace.git("status", "--porcelain", "-uno"))).lower(),
        }

    def start(self, name: str, settings: Mapping[str, Any], tags: Mapping[str, str]) -> str:
        run: str = self.client.create_run(self.experiment, tags={**self.tags, **tags}, run_name=name).info.run_id
        self.client.log_batch(run, params=[Param(key, str(value)) for key, value in _flat(settings)])
        return run

    def find(self, tag: str, value: str) -> str | None:
        runs = self.client.search_runs([self.experiment], f"tags.`{tag}` = '{value}'", max_results=1)
        return runs[0].info.run_id if runs else None

    @contextmanager
    def ending(self, run: str) -> Iterator[None]:
        status = "KILLED"
        try:
            yield
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            self.client.set_terminated(run, status)

    def log(self, run: str, series: Iterable[tuple[int, Metrics]] = (), tags: Mapping[str, str] | None = None) -> None:
        now = int(time.time() * 1000)
        points = [
            Metric(name, value, now, step)
            for step, metrics in series
            for name, value in metrics.items()
            if math.isfinite(value)
        ]
        self.client.log_batch(run, metrics=points, tags=[RunTag(*tag) for tag in (tags or {}).items()])

    def attach(self, run: str, report: Path) -> None:
        """Attach a report file. Of a table, attach rows spread evenly through it, in the form that the UI shows."""
        if report.suffix != ".jsonl":
            self.client.log_artifact(run, str(report))
        elif rows := read_jsonl(report):
            shown = rows[:: math.ceil(len(rows) / _TABLE_ROWS)]
            self.client.log_table(
                run, {key: [str(row[key]) for row in shown] for key in rows[0]}, f"{report.stem}.json"
            )


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
