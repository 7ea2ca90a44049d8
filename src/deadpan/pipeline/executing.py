"""Call a step's function and store its outputs, in the flow's process or on a worker that shares its storage."""

import atexit
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deadpan.digests import digest
from deadpan.display import say
from deadpan.errors import DeadpanError
from deadpan.pipeline.fingerprint import fingerprint, ingredients
from deadpan.pipeline.placement import run_placed
from deadpan.pipeline.steps import Step
from deadpan.pipeline.store import Entry, Result
from deadpan.pipeline.workspace import Workspace
from deadpan.records import Metrics

Series = list[tuple[int, Metrics]]
Report = Callable[[Series, dict[str, str]], object]  # told of new points and tags as they come

atexit.register(gc.unfreeze)  # or Triton lists its frozen objects as leaks, below our last message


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


def execute(workspace: Workspace, job: Job, report: Report) -> None:
    step, entry, params, started = job.step, job.entry, workspace.params, time.monotonic()
    say(f"{step.name}: {'resuming' if any(entry.checkpoints.glob('*')) else 'running'}")
    with entry.lock():
        entry.begin(step.outputs.values())
        journal = _Journal(entry.checkpoints, report)
        arguments = {
            **{name: params.at(key) for name, key in (step.params | step.unkeyed).items()},
            **{name: workspace.root / path for name, path in (step.inputs | step.kept).items()},
            **{name: entry.staging / path for name, path in step.outputs.items()},
            **step.constants,
        }
        logs = workspace.state / "logs"
        metrics = run_placed(step, arguments, journal, params, logs, lambda own: report([], {"deadpan.devices": own}))
        digests = {path: digest(entry.staging / path) for path in step.outputs.values()}
        entry.finish(Result(metrics, journal.notes, journal.series, time.monotonic() - started, digests))
    gc.collect()  # a trainer holds its model in reference cycles
    gc.freeze()  # what is left is mostly the libraries, which no later collection need walk again
    say(f"{step.name}: done in {time.monotonic() - started:.0f} s")


def execute_elsewhere(workspace: Workspace, job: Job) -> None:
    """On a worker. It writes only to the store; the flow tracks and publishes the result."""
    if not job.key.endswith(fingerprint(ingredients(job.step, workspace.params, workspace.root))):
        raise DeadpanError("A Dask worker has other code, data or base models than the flow. Give both the same.")
    execute(workspace, job, lambda *_: None)


@dataclass
class _Journal:
    checkpoints: Path
    report: Report
    notes: list[str] = field(default_factory=list)
    series: Series = field(default_factory=list)

    def log(self, metrics: Metrics, step: int = 0) -> None:
        self.series.append((step, metrics))
        self.report([(step, metrics)], {})

    def note(self, message: str) -> None:
        self.notes.append(message)
        say(message)
