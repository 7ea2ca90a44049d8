"""Start the server. It binds to loopback unless told otherwise, and then only with an API key."""

import os
import socket
import sys
from contextlib import AbstractContextManager, nullcontext

import uvicorn
from fastapi import FastAPI

from deadpan.errors import DeadpanError
from deadpan.opening import REGISTERED, open_model, open_served
from deadpan.prediction import Model
from deadpan.server.app import create_app

API_KEY = "DEADPAN_API_KEY"


def serve(model: str | None, host: str, port: int, vllm: bool = False) -> None:
    api_key = os.environ.get(API_KEY) or None
    if host not in ("127.0.0.1", "localhost", "::1") and not api_key:
        raise DeadpanError(f"Serving on {host} lets other machines in. Set {API_KEY} first, or leave out --host.")
    with _open(model, vllm) as opened:
        _listen(create_app(opened, api_key), host, port)


def _open(model: str | None, vllm: bool) -> AbstractContextManager[Model]:
    if vllm:
        return open_served(model)
    if model and model.startswith(REGISTERED) and "@" in model:
        from deadpan.server.following import following

        return following(model)
    return nullcontext(open_model(model))


def _listen(app: FastAPI, host: str, port: int) -> None:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise DeadpanError(f"Cannot listen on {host}, port {port}: {error}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms for an ACK
    address = f"[{host}]" if ":" in host else host
    print(f"Serving on http://{address}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_keep_alive=75)).run([listener])
