"""Child processes that cannot outlive us, even after `kill -9`.

Each runs under this module as a script. That holds the other end of a pipe, and ends the child's whole process group
when the pipe closes.
"""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from deadpan.errors import DeadpanError

# Keeps torch's ranks and vLLM's workers from opening a port to other machines.
LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_HOST_IP": "127.0.0.1",
    "MASTER_ADDR": "127.0.0.1",
}
_GRACE = 15  # seconds between asking a child to end and killing it
_START_SECONDS = 1800  # a large model can take this long to load


@contextmanager
def leashed(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving the block closes the pipe and waits."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *command],
        stdin=subprocess.PIPE,
        env={**os.environ, **environment},
        start_new_session=True,
        **options,
    ) as process:
        yield process


@contextmanager
def logged(
    command: Sequence[str], environment: Mapping[str, str], log: Path, locks: Sequence[int] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """A leashed server that writes to `log`, and holds these locks for as long as it lives."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") as output,
        leashed(command, environment, stdout=output, stderr=subprocess.STDOUT, pass_fds=locks) as server,
    ):
        yield server


def take_lock(file: IO[str]) -> bool:
    """Unlike filelock's, this lock can be handed to a child."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_answering(url: str) -> bool:
    """For our own servers, on loopback: so no proxy, and no certificates to load."""
    import httpx

    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False, verify=False).is_success
    return False


def await_server(name: str, url: str, process: subprocess.Popen[bytes] | None = None, log: Path | None = None) -> None:
    """Return once `url` answers with success."""
    deadline = time.monotonic() + (_START_SECONDS if process else 180)
    while (process is None or process.poll() is None) and time.monotonic() < deadline:
        if is_answering(url):
            return
        time.sleep(0.1)
    last = log.read_text(errors="replace").strip().rpartition("\n")[2][:300] if log else ""
    raise DeadpanError(f"{name} did not start" + (f": {last} Its log is {log}." if log else "."))


def _hold(command: Sequence[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, close_fds=False)

    def end(how: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, how)

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        end(signal.SIGTERM)
        threading.Event().wait(_GRACE)
        end(signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    code = child.wait()
    end(signal.SIGKILL)  # any process that it started and left behind
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_hold(sys.argv[1:]))
