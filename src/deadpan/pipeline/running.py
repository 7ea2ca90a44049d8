"""Run one step: from the store if its fingerprint is there, and otherwise for real. Prefect and DVC both call this."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from deadpan.digests import digest
from deadpan.hub import locate
from deadpan.pipeline.fingerprint import fingerprint, ingredients
from deadpan.pipeline.gpus import check_memory, check_plan
from deadpan.pipeline.placement import run_placed
from deadpan.pipeline.steps import Step, step_named
from deadpan.pipeline.store import Entry, Result
from deadpan.pipeline.tracking import Tracker
from deadpan.pipeline.workspace import Workspace
from deadpan.records import Metrics

_current: ContextVar[Run] = ContextVar("run")


@dataclass(frozen=True)
class Job:
    """A step, as the settings and files now stand."""

    step: Step
    ingredients: dict[str, Any]
    entry: Entry
    stored: bool

    @property
    def key(self) -> str:
        return self.entry.name


@dataclass
class Run:
    workspace: Workspace
    tracker: Tracker
    parent: str
    refresh: frozenset[str] = frozenset()
    finished: list[Job] = field(default_factory=list)

    @staticmethod
    def current() -> Run:
        return _current.get()

    @property
    def has_gpus(self) -> bool:
        return bool(self.workspace.params.hardware.policy)

    def plan(self, name: str) -> Job:
        step = step_named(name)
        parts = ingredients(step, self.workspace.params, self.workspace.root)
        entry = Entry(self.workspace.state, f"{name}-{fingerprint(parts)}")
        return Job(step, parts, entry, stored=name not in self.refresh and entry.read() is not None)

    def compute(self, job: Job) -> None:
        """Call the step's function, and store its outputs."""
        step, entry, started = job.step, job.entry, time.monotonic()
        _say(f"{step.name}: {'resuming' if any(entry.checkpoints.glob('*')) else 'running'}")
        entry.begin(step.outputs.values())
        with self._child(job) as child:
            journal = _Journal(entry.checkpoints, self.tracker, child)
            params = self.workspace.params
            arguments = {
                **{name: params.at(key) for name, key in (step.params | step.unkeyed).items()},
                **{name: self.workspace.root / path for name, path in (step.inputs | step.kept).items()},
                **{name: entry.staging / path for name, path in step.outputs.items()},
                **step.constants,
            }
            metrics = run_placed(
                step,
                arguments,
                journal,
                params,
                self.workspace.state / "logs",
                lambda devices: self.tracker.log(child, tags={"deadpan.devices": devices}),
            )
            digests = {path: digest(entry.staging / path) for path in step.outputs.values()}
            entry.finish(Result(metrics, journal.notes, journal.series, time.monotonic() - started, digests))
        gc.collect()  # a trainer holds its model in reference cycles
        _say(f"{step.name}: done in {time.monotonic() - started:.0f} s")

    def publish(self, job: Job) -> None:
        """Put the stored outputs in the workspace. A reused result gets its MLflow run too, with its curves."""
        job.entry.publish(self.workspace.root)
        if job.stored:
            _say(f"{job.step.name}: cached")
            with self._child(job) as child:
                self.tracker.log(child, job.entry.result().series)
        self.finished.append(job)

    @contextmanager
    def _child(self, job: Job) -> Iterator[str]:
        name, parts = job.step.name, job.ingredients
        tags = {
            "mlflow.parentRunId": self.parent,
            "deadpan.step": name,
            "deadpan.cached": str(job.stored).lower(),
            "deadpan.fingerprint": job.key,
            "deadpan.code": parts["code"],
            **{f"revision.{key}": revision for key, revision in parts["bases"].items()},
            **{f"input.{path}": found for path, found in parts["inputs"].items()},
        }
        child = self.tracker.start(name, parts["settings"], tags)
        with self.tracker.ending(child):
            yield child
            result = job.entry.result()
            notes = {"mlflow.note.content": "\n\n".join(result.notes)} if result.notes else {}
            self.tracker.log(child, [(0, result.metrics | {"seconds": result.seconds})], notes)
            on_parent = {f"{name}/{key}": value for key, value in result.metrics.items()}
            data = {f"output.{path}": found for path, found in result.digests.items() if path.startswith("data/")}
            self.tracker.log(self.parent, [(0, on_parent)], data)
            for path in result.digests:
                if path.startswith("reports/") and (job.entry.folder / path).is_file():
                    self.tracker.attach(child, job.entry.folder / path)


@dataclass
class _Journal:
    checkpoints: Path
    tracker: Tracker
    run: str
    notes: list[str] = field(default_factory=list)
    series: list[tuple[int, Metrics]] = field(default_factory=list)

    def log(self, metrics: Metrics, step: int = 0) -> None:
        self.series.append((step, metrics))
        self.tracker.log(self.run, [(step, metrics)])

    def note(self, message: str) -> None:
        self.notes.append(message)
        _say(message)


def check_models(workspace: Workspace, sections: Sequence[str]) -> None:
    """Download the base models, so that a wrong name or an impossible plan stops the run before anything trains."""
    if sections:
        check_plan(workspace.params)
    for section in sections:
        base = workspace.params.at(section).base
        locate(base.name, base.revision)
    if "policy" in sections:
        check_memory(workspace.params)


@contextmanager
def open_run(workspace: Workspace, name: str, refresh: frozenset[str], invocation: str | None = None) -> Iterator[Run]:
    """Lock the workspace and open a parent run. Processes with the same `invocation` share one."""
    with workspace.locked():
        tracker = Tracker(workspace)
        tags = {"deadpan.flow": name} | ({"deadpan.invocation": invocation} if invocation else {})
        parent = tracker.find("deadpan.invocation", invocation) if invocation else None
        run = Run(workspace, tracker, parent or tracker.start(name, workspace.params.model_dump(), tags), refresh)
        token = _current.set(run)
        try:
            with tracker.ending(run.parent):
                yield run
        finally:
            _current.reset(token)


def run_stage(workspace: Workspace, name: str, refresh: bool = False) -> None:
    """What a DVC stage runs. DVC is the orchestrator here, so no Prefect server starts."""
    # All of them, or a wrong name for the policy would come to light only after the other models had trained.
    check_models(workspace, ("detector", "grm", "policy") if step_named(name).role else ())
    dvc = next((process for process in psutil.Process().parents() if process.name() == "dvc"), None)
    invocation = f"{dvc.pid}-{dvc.create_time():.0f}" if dvc and "DVC_ROOT" in os.environ else None
    with open_run(workspace, "dvc repro" if invocation else name, frozenset([name] * refresh), invocation) as run:
        job = run.plan(name)
        if not job.stored:
            run.compute(job)
        run.publish(job)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
