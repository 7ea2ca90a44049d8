"""What the flows in a workspace call. Those files are copies that outlive upgrades, so this interface stays stable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.pipeline.running import Job, Run, check_models, open_run
from deadpan.pipeline.stages import record_in_dvc
from deadpan.pipeline.steps import step_named
from deadpan.pipeline.summary import print_summary
from deadpan.pipeline.workspace import Workspace

__all__ = ["Job", "Run", "flow_run"]


@contextmanager
def flow_run(
    name: str, refresh: Sequence[str] = (), models: Sequence[str] = (), synthesizes: bool = False
) -> Iterator[None]:
    """Track a flow in the current directory's workspace, record its outputs in DVC, and print its summary.

    `models` names the sections of params.yaml whose base models must be there before anything runs.
    """
    workspace = Workspace.open(Path.cwd())
    if synthesizes and not workspace.params.synthesis.enabled:
        raise DeadpanError(
            "Synthesis is off. Set synthesis.enabled to true in params.yaml; `deadpan estimate` gives its cost."
        )
    forced = frozenset(step_named(step).name for step in refresh)
    check_models(workspace, models)
    with open_run(workspace, name, forced) as run:
        try:
            yield
        except Exception:
            with suppress(DeadpanError):  # the steps that finished still count, but the first error is the one to show
                _record(run)
            raise
        _record(run)
    print_summary(run)


def _record(run: Run) -> None:
    in_git = run.workspace.git("rev-parse") is not None
    record_in_dvc(run.workspace.root, [job.step.name for job in run.finished], in_git)
