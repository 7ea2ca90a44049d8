"""Run one step: from the store if its fingerprint is there, and otherwise for real. Prefect and DVC both call this."""

import os
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import psutil

from deadpan.display import say
from deadpan.errors import DeadpanError
from deadpan.hub import locate
from deadpan.pipeline.executing import Job, Series, execute
from deadpan.pipeline.fingerprint import fingerprint, ingredients
from deadpan.pipeline.gpus import check_memory, check_plan
from deadpan.pipeline.receipts import Receipts
from deadpan.pipeline.steps import STEPS, Step, step_named
from deadpan.pipeline.store import Entry
from deadpan.pipeline.tracking import Tracker
from deadpan.pipeline.tracking_store import TrackingError
from deadpan.pipeline.versioning import check_pulled
from deadpan.pipeline.workspace import Workspace

_current: ContextVar[Run] = ContextVar("run")


@dataclass
class Run:
    workspace: Workspace
    tracker: Tracker
    parent: str
    receipts: Receipts
    refresh: frozenset[str] = frozenset()
    finished: list[Job] = field(default_factory=list)
    failed: list[Step] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # for the summary
    _tracked: set[str] = field(default_factory=set)

    @staticmethod
    def current() -> Run:
        return _current.get()

    @property
    def has_gpus(self) -> bool:
        return bool(self.workspace.params.hardware.policy)

    def plan(self, step: str | Step) -> Job:
        step, root = step_named(step) if isinstance(step, str) else step, self.workspace.root
        if lost := [other for other in self.failed if {*other.outputs.values()} & {*step.inputs.values()}]:
            raise DeadpanError(f"It needs {lost[0].name}, which failed.")
        parts = ingredients(step, self.workspace.params, root)
        entry = Entry(self.workspace.state, f"{step.name}-{fingerprint(parts)}")
        if step.name in self.refresh and entry.name not in self._tracked:
            return Job(step, parts, entry, stored=False)
        if entry.read():
            return Job(step, parts, entry, stored=True)
        receipt = None if entry.folder.exists() else self.receipts.result(step.name, entry)
        return Job(step, parts, entry, stored=bool(receipt and entry.adopt(root, receipt)))

    def compute(self, job: Job) -> None:
        outage: list[TrackingError] = []

        def report(series: Series, tags: dict[str, str]) -> None:
            try:  # hours of training must not be lost to the tracking server: the curves are stored too
                if not outage:
                    self.tracker.log(child, series, tags)
            except TrackingError as error:
                outage.append(error)

        with self._child(job) as child:
            execute(self.workspace, job, report)
            if outage:
                self.tracker.log(child, job.entry.result().series)

    def publish(self, job: Job) -> None:
        """Put the stored outputs in the workspace. A result from before or elsewhere gets its MLflow run too."""
        job.entry.publish(self.workspace.root)
        if job.step.name in STEPS:
            self.receipts.record(job.step.name, job.entry)
        if job.key not in self._tracked:
            say(f"{job.step.name}: {'cached' if job.stored else 'done on a worker'}")
            with self._child(job) as child:
                self.tracker.log(child, job.entry.result().series)
        self.finished.append(job)

    def complete(self, step: str | Step) -> None:
        """Without a Prefect task."""
        if not (job := self.plan(step)).stored:
            self.compute(job)
        self.publish(job)

    @contextmanager
    def attempt(self, step: Step) -> Iterator[None]:
        """Let the flow go on if this step fails. It still fails at its end."""
        try:
            yield
        except Exception as error:
            if isinstance(error, TrackingError) or self.workspace.is_full(error):
                raise
            self.failed.append(step)
            say(f"{step.name}: failed. {error if isinstance(error, DeadpanError) else traceback.format_exc()}")

    @contextmanager
    def child(self, name: str, settings: Mapping[str, Any], tags: Mapping[str, str]) -> Iterator[str]:
        child = self.tracker.start(name, settings, {"mlflow.parentRunId": self.parent, **tags})
        with self.tracker.ending(child):
            yield child

    @contextmanager
    def _child(self, job: Job) -> Iterator[str]:
        name, parts = job.step.name, job.ingredients
        tags = {
            "deadpan.step": name,
            "deadpan.cached": str(job.stored).lower(),
            "deadpan.fingerprint": job.key,
            "deadpan.code": parts["code"],
            **{f"deadpan.{key}": value for key, value in job.step.tags.items()},
            **{f"revision.{key}": revision for key, revision in parts["bases"].items()},
            **{f"input.{path}": found for path, found in parts["inputs"].items()},
        }
        with self.child(name, parts["settings"] | job.step.tags, tags) as child:
            yield child
            result = job.entry.result()
            notes = {"mlflow.note.content": "\n\n".join(result.notes)} if result.notes else {}
            self.tracker.log(child, [(0, result.metrics | {"seconds": result.seconds})], notes)
            on_parent = {} if job.step.tags else {f"{name}/{key}": value for key, value in result.metrics.items()}
            data = {f"output.{path}": found for path, found in result.digests.items() if path.startswith("data/")}
            self.tracker.log(self.parent, [(0, on_parent)], data)
            for path in result.digests:
                if path.startswith("reports/") and (job.entry.folder / path).is_file():
                    self.tracker.attach(child, job.entry.folder / path)
        self._tracked.add(job.key)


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
        tracker.close_killed()
        tags = {"deadpan.flow": name} | ({"deadpan.invocation": invocation} if invocation else {})
        parent = tracker.find("deadpan.invocation", invocation) if invocation else None
        parent = parent or tracker.start(name, workspace.params.model_dump(), tags)
        run = Run(workspace, tracker, parent, Receipts(workspace.root), refresh)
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
        if name == "prepare":
            check_pulled(workspace)
        run.complete(name)
