"""A workspace: the folder that holds `params.yaml`, the flows, and all that they produce."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from deadpan.config.params import Params, profile_file, read_params
from deadpan.errors import DeadpanError
from deadpan.pipeline.fingerprint import PACKAGE
from deadpan.pipeline.stages import CODE_LINK, dvc_files

FORMAT = 1
_FULL_BYTES = 2**20

# Taken from the repository's top level: pyproject.toml puts the same files in the wheel.
GENERATED = (
    "flows/__init__.py",
    "flows/deployments.py",
    "flows/retrain.py",
    "flows/studies.py",
    "flows/synthesize.py",
    "flows/train.py",
    "tasks/__init__.py",
    "tasks/steps.py",
)
EDITABLE = (
    ".dvc/.gitignore",
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
    "data.dvc",
    "data/inbox/README.md",
    "data/own/README.md",
    "data/review/README.md",
    "data/sources.json",
    "mlflow/server.env",
    "models/README.md",
    "prefect.yaml",
)


class Busy(DeadpanError):
    """Another run holds the workspace."""


@dataclass(frozen=True)
class Workspace:
    root: Path
    params: Params

    @classmethod
    def open(cls, root: Path) -> Workspace:
        """Validate the settings. The folder can have been cloned or moved since it was last used."""
        if not (root / "params.yaml").is_file():
            raise DeadpanError(f"{root} is not a workspace: it has no params.yaml. Make one with `deadpan init DIR`.")
        workspace = cls(root.resolve(), read_params(root / "params.yaml"))
        _prepare_state(workspace.root)
        return workspace

    @property
    def state(self) -> Path:
        return self.root / ".deadpan"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. The lock dies with its process, so a killed run never blocks the next."""
        lock = FileLock(self.state / "lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise Busy(f"Another run is using {self.root}. Wait for it to end, then run again.") from None
        try:
            yield
        except Exception as error:
            if not self.is_full(error):
                raise
            raise DeadpanError(
                f"The disk that holds {self.root} is full. Finished steps, checkpoints and paid replies are kept. Free "
                "some space (`deadpan prune` may do), then run again."
            ) from None
        finally:
            lock.release()

    def is_full(self, error: BaseException | None) -> bool:
        """Each library has its own error for a full disk, and some do not name the cause."""
        while error and not re.search("No space left|disk is full|quota exceeded", str(error)):
            error = error.__context__
        return bool(error) or shutil.disk_usage(self.root).free < _FULL_BYTES

    def git(self, *arguments: str) -> str | None:
        return _git(self.root, *arguments)


def create(root: Path, profile: str, refresh: bool = False) -> tuple[list[str], list[str]]:
    """Lay out a workspace. Returns the files written, and those left alone because they differ from ours."""
    if root.exists() and not root.is_dir():
        raise DeadpanError(f"{root} is a file. Name a folder for the workspace.")
    template = PACKAGE / "workspace" if (PACKAGE / "workspace").is_dir() else PACKAGE.parents[1]
    contents = {name: (template / name).read_bytes() for name in (*GENERATED, *EDITABLE)}
    contents["params.yaml"] = profile_file(profile).read_bytes()
    stages = dvc_files(checkout=(root / "src/deadpan").resolve() == PACKAGE.resolve())
    contents |= {name: text.encode() for name, text in stages.items()}
    written, kept = [], []
    for name, content in contents.items():
        path = root / name
        if path.exists():
            if path.read_bytes() == content:
                continue
            if not (refresh and name in (*GENERATED, *stages)):
                kept.append(name)
                continue
            backup = root / ".deadpan/replaced" / name
            backup.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, backup)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        written.append(name)
    if _git(root, "rev-parse") is None:
        _git(root, "init", "--quiet")  # DVC expects a repository
    _prepare_state(root)
    return written, kept


def _prepare_state(root: Path) -> None:
    marker, link = root / ".deadpan/format", root / CODE_LINK
    marker.parent.mkdir(exist_ok=True)
    found = marker.read_text().strip() if marker.exists() else ""
    if not found:
        marker.write_text(f"{FORMAT}\n")
    elif found != str(FORMAT):
        raise DeadpanError(f"{root} has workspace format {found}, and this release reads {FORMAT}. Upgrade deadpan.")
    if link.resolve() != PACKAGE.resolve():
        fresh = link.with_name(f"code.{os.getpid()}")
        fresh.symlink_to(PACKAGE.resolve(), target_is_directory=True)
        fresh.replace(link)


def _git(root: Path, *arguments: str) -> str | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None
