"""Make work done through Prefect count for DVC, and version and push the user's own files."""

import logging
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from deadpan.config.operation import INBOX
from deadpan.errors import DeadpanError
from deadpan.pipeline.steps import CHAMPIONS
from deadpan.pipeline.workspace import Workspace

_OWN, _OWN_VERSION = "data/own", "own.dvc"  # DVC would not look for it under data/, most of which git ignores
_REWRITTEN = ("dvc.lock", "data.dvc", _OWN_VERSION)


@contextmanager
def open_dvc(workspace: Workspace) -> Iterator[Any]:
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)
    with Repo(str(workspace.root), config={"core": {"no_scm": workspace.git("rev-parse") is None}}) as repo:
        yield repo


def record_in_dvc(workspace: Workspace, names: Sequence[str]) -> None:
    """Put the user's files and these stages' outputs in DVC's cache and locks, as if `dvc repro` had run them."""
    from dvc.exceptions import DvcException
    from dvc.repo import lock_repo

    try:
        with _guarded(workspace), open_dvc(workspace) as repo, lock_repo(repo):
            targets, stale = ["data.dvc", *_list_own_files(workspace.root), *names], defaultdict(list)
            stages = {stage.addressing: stage for stage in repo.index.stages}
            # `repo.commit` takes one stage or all, and each call parses and writes the whole of dvc.lock.
            for name in dict.fromkeys(targets):
                stage = stages.get(name) or repo.stage.get_target(name)  # which says what is missing
                if stage.status():
                    stage.save()
                    stage.commit()
                    stale[stage.dvcfile].append(stage)
            for file, own in stale.items():
                file.dump_stages(own, update_pipeline=False)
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


def check_pulled(workspace: Workspace) -> None:
    """Training without the user's files would quietly give a worse model, and forget that they exist."""
    root, params = workspace.root, workspace.params
    _mend(workspace)
    files = [*params.data.files.values(), *params.synthesis.counterfactuals.files.values()]
    for name in (INBOX, *(Path(entry.file).parts[0] for entry in files if entry.file)):
        if f"{_OWN}/{name}" in _versioned(root) and not (root / _OWN / name).exists():
            raise DeadpanError(f"{_OWN}/{name} is versioned but missing. Run `dvc pull`, or delete {_OWN_VERSION}.")


@contextmanager
def _guarded(workspace: Workspace) -> Iterator[None]:
    """DVC rewrites its files in place, so a kill or a full disk can leave one cut short."""
    spare = workspace.state / "dvc_files"
    spare.with_suffix(".partial").mkdir(exist_ok=True)
    for name in _REWRITTEN:
        if (workspace.root / name).exists():
            shutil.copy(workspace.root / name, spare.with_suffix(".partial"))
    shutil.rmtree(spare, ignore_errors=True)
    spare.with_suffix(".partial").rename(spare)
    yield
    shutil.rmtree(spare)


def _mend(workspace: Workspace) -> None:
    spare = workspace.state / "dvc_files"
    if spare.exists():
        for name in _REWRITTEN:
            if _is_cut_short(workspace.root / name):
                (workspace.root / name).unlink()
                if (spare / name).exists():
                    shutil.copy(spare / name, workspace.root)
        (workspace.root / ".dvc/tmp/rwlock").unlink(missing_ok=True)
        shutil.rmtree(spare)


def _is_cut_short(path: Path) -> bool:
    """DVC ends each file with a size. One that is whole may be newer than our copy, as after `git pull`."""
    return path.exists() and not re.search(rb"(size|nfiles): \d+\n$", path.read_bytes())


def _versioned(root: Path) -> dict[str, Any]:
    try:
        outs = yaml.safe_load((root / _OWN_VERSION).read_bytes())["outs"] if (root / _OWN_VERSION).exists() else []
        return {out["path"]: out for out in outs}
    except yaml.YAMLError, TypeError, LookupError:
        raise DeadpanError(f"{_OWN_VERSION} is damaged. Restore it from git, or delete it.") from None


def _list_own_files(root: Path) -> list[str]:
    """What no stage builds: the user's files, and the champions."""
    found = [*(root / _OWN).glob("[!.]*"), *(root / CHAMPIONS).glob("[!.]*")]
    paths = sorted(str(path.relative_to(root)) for path in found if path.name != "README.md")
    if paths and paths != list(known := _versioned(root)):
        outs = [known.get(path, {"path": path, "hash": "md5"}) for path in paths]
        (root / _OWN_VERSION).write_text(yaml.safe_dump({"outs": outs}, sort_keys=False))
    return [_OWN_VERSION] if paths else []
