"""Child processes that cannot outlive us, even after `kill -9`.

Each runs under this module as a script. That holds the other end of a pipe, and ends the child's whole process group
when the pipe closes.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_GRACE = 15  # seconds between asking a child to end and killing it


@contextmanager
def leashed(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving the block closes the pipe and waits."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__, *command],
        stdin=subprocess.PIPE,
        env={**os.environ, **environment},
        start_new_session=True,
        **options,
    ) as process:
        yield process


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
