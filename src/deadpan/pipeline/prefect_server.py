"""The Prefect server of a workspace: the one at PREFECT_API_URL, that of `deadpan up`, or one for this run alone."""

import fcntl
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from deadpan.errors import DeadpanError
from deadpan.pipeline.workspace import Workspace
from deadpan.processes import await_server, free_port, logged, take_lock

URL = "PREFECT_API_URL"


@contextmanager
def prefect_server(workspace: Workspace, port: int | None = None) -> Iterator[Callable[[], None]]:
    """Set Prefect's variables, so call it before Prefect is imported. Yields a function that waits for the server.

    With a `port`, a server that this starts has a UI and a scheduler, and other runs in the workspace use it.
    """
    home = workspace.state / "prefect"
    home.mkdir(exist_ok=True)
    for name, value in {
        "PREFECT_HOME": home,
        "PREFECT_LOCAL_STORAGE_PATH": home / "results",  # PREFECT_HOME alone does not move these
        "PREFECT_SERVER_MEMO_STORE_PATH": home / "memo_store.toml",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": home / "ui",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_LOGGING_LEVEL": "WARNING",
    }.items():
        os.environ.setdefault(name, str(value))
    if os.environ.get(URL):
        yield _check_server
        return
    # The server inherits the lock. A second one, on the same database, would collide with it in the migrations.
    with (home / "server.lock").open("a") as lock, (home / "address").open("a+") as address:
        while not take_lock(lock):
            if not take_lock(address):
                if port is not None:
                    raise DeadpanError("`deadpan up` is already running in this workspace.")
                os.environ[URL] = (home / "address").read_text()
                yield lambda: await_server("Prefect", f"{os.environ[URL]}/health")
                return
            fcntl.flock(address, fcntl.LOCK_UN)
            time.sleep(0.2)
        own = port or free_port()
        os.environ[URL] = f"http://127.0.0.1:{own}/api"
        if port is not None:
            (home / "address").write_text(os.environ[URL])
            fcntl.flock(address, fcntl.LOCK_EX)
        else:  # the terminal has the logs, and a failure to store them would bury the failure that they report
            os.environ.setdefault("PREFECT_LOGGING_TO_API_ENABLED", "false")
        with _serving(own, port is not None, workspace.state / "logs/prefect.log", lock.fileno()) as wait:
            yield wait


@contextmanager
def _serving(port: int, lasting: bool, log: Path, lock: int) -> Iterator[Callable[[], None]]:
    command = [sys.executable, "-P", "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "error", "--timeout-graceful-shutdown", "2"]
    brief = {} if lasting else {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_UI_ENABLED": "0"}
    with logged(command, brief, log, [lock]) as server:
        yield lambda: await_server("Prefect", f"http://127.0.0.1:{port}/api/health", server, log)


def _check_server() -> None:
    try:
        httpx.get(f"{os.environ[URL].rstrip('/')}/health", timeout=10)
    except httpx.HTTPError, httpx.InvalidURL:
        raise DeadpanError(f"No Prefect server answers at {URL}. Start it, or unset that variable.") from None
