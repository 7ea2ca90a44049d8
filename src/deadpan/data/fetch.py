"""Download the benchmarks' pinned files and verify each against the manifest's SHA-256."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import httpx

from deadpan.errors import DeadpanError
from deadpan.records import Journal, Metrics, read_json, write_json

ORIGIN = "https://raw.githubusercontent.com"
MIRROR = "DEADPAN_DATA_MIRROR"
INDEX = "index.json"


class Unreachable(DeadpanError):
    """The source cannot be reached now; it may be later."""


def fetch(*, datasets: Sequence[str], allow_unreachable: bool, manifest: Path, out: Path, journal: Journal) -> Metrics:
    """Write each dataset's files under `out/<dataset>/`, and an index of what is there with its credit and terms."""
    sources = read_json(manifest)
    wanted = [name for name in datasets if name != "starter"]
    if unknown := [name for name in wanted if name not in sources]:
        raise DeadpanError(f"{manifest} has no entry for {', '.join(unknown)}. Add one, or edit data.datasets.")
    source = (os.environ.get(MIRROR) or ORIGIN).rstrip("/")
    try:
        with httpx.Client(timeout=httpx.Timeout(30, connect=4), follow_redirects=True) as client:
            contents = {
                out / name / file: _verified(client, source, entry["path"], entry["sha256"])
                for name in wanted
                for file, entry in sources[name]["files"].items()
            }
    except Unreachable as error:
        if not allow_unreachable:
            raise
        journal.note(
            f"{error} Going on with the starter corpus only, so the models are demonstrations. "
            "The next `deadpan run` or `deadpan data` fetches again."
        )
        write_json(out / INDEX, {})
        return {"files": 0, "provisional": 1}
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    write_json(out / INDEX, {name: {key: sources[name][key] for key in ("credit", "terms")} for name in wanted})
    return {"files": len(contents)}


def _verified(client: httpx.Client, source: str, path: str, sha256: str) -> bytes:
    remote = source.startswith(("http://", "https://"))
    try:
        if remote:
            content = client.get(f"{source}/{quote(path)}").raise_for_status().content
        else:
            content = (Path(source.removeprefix("file://")).expanduser() / path).read_bytes()
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        # The address is left out because a mirror's URL may hold a password.
        cause = (
            f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        )
        place = ORIGIN if source == ORIGIN else MIRROR
        raise Unreachable(
            f"The benchmarks cannot be reached: {cause} for {Path(path).name} at {place}. "
            f"Check the connection, or set {MIRROR} to a URL or folder that mirrors them."
        ) from None
    if (found := hashlib.sha256(content).hexdigest()) != sha256:
        raise DeadpanError(
            f"The download of {path} is corrupt: its SHA-256 checksum is {found[:12]}..., and data/sources.json "
            f"expects {sha256[:12]}.... Run again; if {MIRROR} is set, replace that file in the mirror."
        )
    return content
