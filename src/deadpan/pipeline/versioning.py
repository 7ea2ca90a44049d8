"""Make work done through Prefect count for DVC, and version and push the user's own files."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from deadpan.config.operation import INBOX
from deadpan.errors import DeadpanError
from deadpan.pipeline.workspace import Workspace

_OWN, _OWN_VERSION = "data/own", "own.dvc"  # DVC would not look for it under data/, most of which git ignores


@contextmanager
def open_dvc(workspace: Workspace) -> Iterator[Any]:
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)
    with Repo(str(workspace.root), config={"core": {"no_scm": workspace.git("rev-parse") is None}}) as repo:
        yield repo


def record_in_dvc(workspace: Workspace, names: Sequence[str]) -> None:
    """Put the user's files and these stages' outputs in DVC's cache and locks, as if `dvc repro` had run them."""
    from dvc.exceptions import DvcException

    targets = ["data.dvc", *_list_own_files(workspace.root), *dict.fromkeys(names)]
    try:
        with open_dvc(workspace) as repo:
            stale = repo.status(targets)
            for name in targets:
                if name in stale:
                    repo.commit(name, force=True)
    except DvcException as error:
        raise DeadpanError(
            f"The outputs are in place, but DVC could not record them: {error} "
            "After an upgrade, run `deadpan init . --refresh`; then run again, which repeats no training."
        ) from None


def push(workspace: Workspace) -> str | None:
    """Push to the default remote, if there is one. Returns what became of it."""
    with open_dvc(workspace) as repo:
        if not repo.config["core"].get("remote"):
            return None
        try:
            return f"Pushed {repo.push()} files to the DVC remote."
        except Exception as error:  # each kind of remote has errors of its own, and their text can hold its password
            raise DeadpanError(
                f"`dvc push` failed ({type(error).__name__}); run it by hand for the cause. Everything else is done, "
                "and the next retraining pushes again."
            ) from None


def check_pulled(root: Path) -> None:
    """Training without the inbox's files would quietly give a worse model, and forget that they exist."""
    if f"{_OWN}/{INBOX}" in _versioned(root) and not (root / _OWN / INBOX).exists():
        raise DeadpanError(f"{_OWN}/{INBOX} is versioned but missing. Run `dvc pull`, or delete {_OWN_VERSION}.")


def _versioned(root: Path) -> dict[str, Any]:
    outs = yaml.safe_load((root / _OWN_VERSION).read_bytes())["outs"] if (root / _OWN_VERSION).exists() else []
    return {out["path"]: out for out in outs}


def _list_own_files(root: Path) -> list[str]:
    paths = [f"{_OWN}/{path.name}" for path in sorted((root / _OWN).glob("[!.]*")) if path.name != "README.md"]
    if paths and paths != list(known := _versioned(root)):
        outs = [known.get(path, {"path": path, "hash": "md5"}) for path in paths]
        (root / _OWN_VERSION).write_text(yaml.safe_dump({"outs": outs}, sort_keys=False))
    elif not paths:
        (root / _OWN_VERSION).unlink(missing_ok=True)
    return [_OWN_VERSION] if paths else []
