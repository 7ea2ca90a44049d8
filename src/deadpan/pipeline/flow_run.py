"""What the flows in a workspace call. Those files are copies that outlive upgrades, so this interface stays stable."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.pipeline.executing import Job, execute_elsewhere
from deadpan.pipeline.running import Run, check_models, open_run
from deadpan.pipeline.steps import STEPS, Step, step_named
from deadpan.pipeline.studies import ablation_steps, check_experiments, experiment_trials, gathering_step
from deadpan.pipeline.summary import print_summary
from deadpan.pipeline.versioning import check_pulled, push, record_in_dvc
from deadpan.pipeline.workspace import Workspace
from deadpan.report.page import write_report
from deadpan.studies import STUDIES

__all__ = [
    "Job",
    "Run",
    "Step",
    "ablation_steps",
    "deployment_settings",
    "execute_elsewhere",
    "experiment_trials",
    "flow_run",
    "gathering_step",
]


@contextmanager
def flow_run(
    name: str, refresh: Sequence[str] = (), models: Sequence[str] = (), synthesizes: bool = False, pushes: bool = False
) -> Iterator[Run]:
    """Track a flow in the current directory's workspace, record its outputs in DVC, and print its summary.

    `models` names the sections of params.yaml whose base models must be there before anything runs.
    """
    workspace = Workspace.open(Path.cwd())
    if synthesizes and not workspace.params.synthesis.enabled:
        raise DeadpanError(
            "Synthesis is off. Set synthesis.enabled to true in params.yaml; `deadpan estimate` gives its cost."
        )
    if name == "experiments":
        check_experiments(workspace.params)
    forced = frozenset(step if name in STUDIES else step_named(step).name for step in refresh)
    check_models(workspace, models)
    with open_run(workspace, name, forced) as run:
        check_pulled(workspace)
        try:
            yield run
        except Exception:
            # The steps that finished still count, but the first error is the one to show.
            with suppress(DeadpanError, OSError):
                _record(run, [])
            raise
        if name in STUDIES:
            run.tracker.attach(run.parent, write_report(workspace.root, workspace.params))
        _record(run, [f"experiments/dvc.yaml:{name}"] if name in STUDIES and not run.failed else [])
        if pushes and (pushed := push(workspace)):
            run.remarks.append(pushed)
        print_summary(run)
        if run.failed:
            raise DeadpanError(
                f"{len(run.failed)} runs failed, first {run.failed[0].name}; the causes are above. The report has the "
                "others, and running again repeats only these."
            )
        if unknown := forced - {job.step.name for job in run.finished} - set(STEPS):
            raise DeadpanError(f"There is no step {min(unknown)} to refresh. Everything else is done.")


def deployment_settings() -> dict[str, Any]:
    """For prefect.yaml, which needs a cron expression even for a schedule that is off."""
    workspace = Workspace.open(Path.cwd())
    cron = workspace.params.retrain.cron
    return {"root": str(workspace.root), "cron": cron or "0 0 * * *", "scheduled": cron is not None}


def _record(run: Run, more: Sequence[str]) -> None:
    if "DVC_STAGE" not in os.environ:  # otherwise DVC is running this flow, and records it itself
        record_in_dvc(run.workspace, [*(job.step.name for job in run.finished if job.step.name in STEPS), *more])
