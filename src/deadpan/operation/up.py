"""`deadpan up`: the Prefect server, the deployments and the MLflow UI, on loopback, until this process ends."""

import os
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress

from deadpan.errors import DeadpanError
from deadpan.pipeline.launch import FLOWS, check_flows
from deadpan.pipeline.prefect_server import URL, prefect_server
from deadpan.pipeline.tracking_store import ui_command
from deadpan.pipeline.workspace import Workspace
from deadpan.processes import await_server, is_answering, leashed, logged


def up(workspace: Workspace, prefect_port: int, mlflow_port: int) -> None:
    check_flows(workspace)
    own_prefect, own_mlflow = (not os.environ.get(name) for name in (URL, "MLFLOW_TRACKING_URI"))
    for name, port, needed in (("prefect", prefect_port, own_prefect), ("mlflow", mlflow_port, own_mlflow)):
        try:
            socket.create_server(("127.0.0.1", port if needed else 0)).close()
        except OSError, OverflowError:
            raise DeadpanError(
                f"Port {port} cannot be used. Stop what has it, or give --{name}-port another."
            ) from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        wait, watched = running.enter_context(prefect_server(workspace, prefect_port)), {}
        if own_mlflow:
            log = workspace.state / "logs/mlflow.log"
            watched["MLflow"] = running.enter_context(logged(ui_command(workspace.root, mlflow_port), {}, log))
            await_server("MLflow", f"http://127.0.0.1:{mlflow_port}/health", watched["MLflow"], log)
        wait()
        started = time.time()
        served = leashed(
            [sys.executable, "-W", "ignore::RuntimeWarning", "-m", "flows.deployments"],
            {"PYTHONUNBUFFERED": "1"},
            cwd=workspace.root,
        )
        watched["The deployments' runner"] = runner = running.enter_context(served)
        while runner.poll() is None and not _deployed_since(started):
            time.sleep(0.5)
        if runner.poll() is None:
            print(_addresses(workspace, own_prefect, mlflow_port if own_mlflow else None), flush=True)
        silent = 0
        while not (ended := [name for name, process in watched.items() if process.poll() is not None]):
            time.sleep(2)
            silent = 0 if not own_prefect or is_answering(f"{os.environ[URL]}/health") else silent + 1
            if silent > 30:
                ended = ["Prefect"]
                break
        raise DeadpanError(f"{ended[0]} has stopped, so the rest is stopping too. See {workspace.state / 'logs'}.")
    print("Stopped.")


def _deployed_since(moment: float) -> bool:
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        found = client.read_deployment_by_name("retrain/deadpan")  # the last to be served
        return found.last_polled is not None and not found.paused and found.last_polled.timestamp() > moment - 60
    return False


def _addresses(workspace: Workspace, own_prefect: bool, mlflow_port: int | None) -> str:
    cron, api = workspace.params.retrain.cron, os.environ[URL]
    lines = [
        f"Prefect      {api.removesuffix('/api') if own_prefect else f'the server at {URL}'}",
        f"MLflow       {f'http://127.0.0.1:{mlflow_port}' if mlflow_port else 'the server at MLFLOW_TRACKING_URI'}",
        f"Deployments  {', '.join(f'{name}/deadpan' for name in FLOWS)}",
        f"Retraining   {f'from data/inbox, at {cron} (UTC)' if cron else 'not scheduled'}",
        "To start a flow, in another terminal:",
        *([f"  export {URL}={api}"] if own_prefect else []),
        "  prefect deployment run detector/deadpan --watch",
        "Ctrl-C stops everything.",
    ]
    return "\n".join(lines)
