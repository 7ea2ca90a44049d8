"""Loaded by every Python process that the tests start. It refuses any host but loopback, and records each attempt."""

import os
import sys

_LOOPBACK = ("127.0.0.1", "::1", "localhost", "", None)


def _guard(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind") and isinstance(arguments[1], tuple):
        host = arguments[1][0] or "0.0.0.0"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
    else:
        return
    if record := os.environ.get("HOSTS_RECORD"):
        descriptor = os.open(record, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, f"{host or 'localhost'}\n".encode())
        os.close(descriptor)
    if host not in _LOOPBACK:
        raise PermissionError(f"the tests allow loopback only, not {host}")


sys.addaudithook(_guard)
