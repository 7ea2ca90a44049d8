"""MLflow runs: a parent for each flow and a child for each step."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from deadpan.pipeline.tracking_store import EXPERIMENT, TrackingError, connect, tracking_errors
from deadpan.pipeline.workspace import Workspace
from deadpan.records import Metrics, read_jsonl

_TABLE_ROWS = 200


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        self.client, artifacts = connect(workspace.root)
        with tracking_errors():
            found = self.client.get_experiment_by_name(EXPERIMENT)
            self.experiment = found.experiment_id if found else self.client.create_experiment(EXPERIMENT, artifacts)
            if found and found.lifecycle_stage == "deleted":  # its name stays taken
                self.client.restore_experiment(self.experiment)
        self.open_runs = workspace.state / "open_runs"
        self.tags = {
            "deadpan.version": version("deadpan"),
            "deadpan.profile": workspace.params.profile,
            "mlflow.source.name": "deadpan",
            "mlflow.source.git.commit": workspace.git("rev-parse", "HEAD") or "none",
            "deadpan.uncommitted_changes": str(bool(workspace.git("status", "--porcelain", "-uno"))).lower(),
        }

    @tracking_errors()
    def start(self, name: str, settings: Mapping[str, Any], tags: Mapping[str, str]) -> str:
        run: str = self.client.create_run(self.experiment, tags={**self.tags, **tags}, run_name=name).info.run_id
        self.client.log_batch(run, params=[Param(key, str(value)) for key, value in _flat(settings)])
        return run

    @tracking_errors()
    def find(self, tag: str, value: str) -> str | None:
        runs = self.client.search_runs([self.experiment], f"tags.`{tag}` = '{value}'", max_results=1)
        return runs[0].info.run_id if runs else None

    @contextmanager
    def ending(self, run: str) -> Iterator[None]:
        self.open_runs.mkdir(exist_ok=True)
        (self.open_runs / run).touch()
        try:
            yield
        except BaseException as error:
            with suppress(TrackingError):  # the first error is the one to show
                self._end(run, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self._end(run, "FINISHED")

    def close_killed(self) -> None:
        """Call under the workspace's lock: a run that is still open then has no process."""
        for marker in self.open_runs.glob("*"):
            with suppress(MlflowException):  # it may be another server's
                self.client.set_terminated(marker.name, "KILLED")
            marker.unlink()

    @tracking_errors()
    def _end(self, run: str, status: str) -> None:
        self.client.set_terminated(run, status)
        (self.open_runs / run).unlink(missing_ok=True)

    @tracking_errors()
    def log(self, run: str, series: Iterable[tuple[int, Metrics]] = (), tags: Mapping[str, str] | None = None) -> None:
        now = int(time.time() * 1000)
        points = [
            Metric(name, value, now, step)
            for step, metrics in series
            for name, value in metrics.items()
            if math.isfinite(value)
        ]
        self.client.log_batch(run, metrics=points, tags=[RunTag(*tag) for tag in (tags or {}).items()])

    @tracking_errors()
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
