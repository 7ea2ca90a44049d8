"""Start one of the workspace's own flows."""

import logging
import sys
from importlib import import_module
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.pipeline.prefect_server import prefect_server
from deadpan.pipeline.workspace import GENERATED, Workspace
from deadpan.studies import STUDIES

FLOWS = {
    **dict.fromkeys(("train", "detector", "data"), "flows.train"),
    **dict.fromkeys(STUDIES, "flows.studies"),
    "synthesize": "flows.synthesize",
    "retrain": "flows.retrain",
}


def launch(workspace: Workspace, flow: str, **parameters: Any) -> None:
    check_flows(workspace)
    sys.path.insert(0, str(workspace.root))
    with workspace.locked(), prefect_server(workspace) as wait:
        function = getattr(import_module(FLOWS[flow]), flow)  # while the server starts
        wait()
        for handler in logging.getLogger().handlers:
            handler.addFilter(_worth_printing)
        try:
            function(**parameters)
        finally:
            _flush()


def check_flows(workspace: Workspace) -> None:
    if missing := [name for name in GENERATED if not (workspace.root / name).is_file()]:
        raise DeadpanError(f"This workspace lacks {', '.join(missing)}. `deadpan init .` restores what is missing.")


def _flush() -> None:
    """Prefect sends task states and logs in the background, and by default only at exit, when its server is gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=10)


def _worth_printing(record: logging.LogRecord) -> bool:
    if record.name in ("prefect.task_runs", "prefect.flow_runs"):
        # The command prints the error once; Prefect's copies would bury it.
        return record.levelno < logging.ERROR and "Failed to write result" not in record.getMessage()
    return record.levelno >= logging.WARNING
