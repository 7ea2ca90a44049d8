"""Start one of the workspace's own flows, on an embedded Prefect server unless PREFECT_API_URL names one."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import httpx

from deadpan.errors import DeadpanError
from deadpan.pipeline.workspace import GENERATED, Workspace

FLOWS = {"train": "flows.train", "detector": "flows.train", "data": "flows.train", "synthesize": "flows.synthesize"}


def launch(workspace: Workspace, flow: str, refresh: Sequence[str] = ()) -> None:
    if missing := [name for name in GENERATED if not (workspace.root / name).is_file()]:
        raise DeadpanError(f"This workspace lacks {', '.join(missing)}. `deadpan init .` restores what is missing.")
    home = workspace.state / "prefect"
    # Prefect reads these when it is imported. PREFECT_HOME alone does not move its results.
    for name, value in {
        "PREFECT_HOME": home,
        "PREFECT_LOCAL_STORAGE_PATH": home / "results",
        "PREFECT_SERVER_MEMO_STORE_PATH": home / "memo_store.toml",
        "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": 180,
        "PREFECT_LOGGING_LEVEL": "WARNING",
    }.items():
        os.environ.setdefault(name, str(value))
    _check_server()
    sys.path.insert(0, str(workspace.root))
    with workspace.locked():  # before the server starts: two would collide in its migrations
        function = getattr(import_module(FLOWS[flow]), flow)
        for handler in logging.getLogger().handlers:
            handler.addFilter(_worth_printing)
        function(refresh=list(refresh))


def _check_server() -> None:
    if url := os.environ.get("PREFECT_API_URL"):
        try:
            httpx.get(f"{url.rstrip('/')}/health", timeout=10)
        except (httpx.HTTPError, httpx.InvalidURL):
            raise DeadpanError(
                "No Prefect server answers at PREFECT_API_URL. Start it, or unset that variable to run embedded."
            ) from None


def _worth_printing(record: logging.LogRecord) -> bool:
    if record.name in ("prefect.task_runs", "prefect.flow_runs"):
        return record.levelno < logging.ERROR  # the command prints the error once; Prefect's copies would bury it
    return record.levelno >= logging.WARNING
