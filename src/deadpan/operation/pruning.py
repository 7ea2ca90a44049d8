"""Free disk space. Never a current result, a champion past or present, a user's file or a paid reply."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from deadpan.operation.registry import DECISION, REPLACED, Registry, downloads
from deadpan.pipeline.receipts import Receipts
from deadpan.pipeline.steps import STEPS
from deadpan.pipeline.tracking_store import tracking_errors
from deadpan.pipeline.versioning import open_dvc
from deadpan.pipeline.workspace import Workspace


def prune(workspace: Workspace, days: float, dry_run: bool) -> Iterator[tuple[str, int]]:
    """Each kind of thing that has been unused for `days`, and the bytes that it held."""
    root, state, before = workspace.root, workspace.state, time.time() - days * 86_400
    current = {receipt["key"] for receipt in Receipts(root).read()["steps"].values()}
    # A study's runs are hours of work each and take next to no room, so they stay, with what they start from.
    stored = (path for step in STEPS for path in (state / "store").glob(f"{step}-*"))
    bulky = [path for path in stored if (path / "models").exists() or (path / "data").exists()]
    for title, folders in {
        "checkpoints of unfinished steps": (state / "work").glob("[!.]*"),
        "stored results that are not current": [path for path in bulky if path.name not in current],
        "downloads from the registry": downloads().glob("*"),
    }.items():
        old = [path for path in folders if max(each.stat().st_mtime for each in [path, *path.rglob("*")]) < before]
        size = sum(map(_bytes, old))
        for path in [] if dry_run else old:
            shutil.rmtree(path)
        yield title, size
    if os.environ.get("MLFLOW_TRACKING_URI") is None and (root / "mlflow/mlflow.db").exists():
        yield "rejected models", _prune_rejected(Registry(root), before, dry_run)
    if not dry_run and (root / "dvc.lock").exists():
        yield "DVC's cache, beyond what the workspace and its commits use", _collect(workspace)


@tracking_errors()
def _prune_rejected(registry: Registry, before: float, dry_run: bool) -> int:
    """The run, with the decision and its evidence, stays."""
    size = 0
    for name in ("detector", "reasoner"):
        named = registry.aliases(name).values()
        for own in registry.versions(name):
            never_used = own.tags.get(DECISION) == "rejected" and REPLACED not in own.tags
            if never_used and str(own.version) not in named and own.creation_timestamp < 1000 * before:
                size += _bytes(model := registry.folder(own).parents[1])
                if not dry_run:
                    registry.client.delete_model_version(name, own.version)
                    with suppress(FileNotFoundError):
                        shutil.rmtree(model)
    return size


def _collect(workspace: Workspace) -> int:
    with open_dvc(workspace) as repo:
        cache = Path(repo.cache.local_cache_dir)
        if not cache.resolve().is_relative_to(workspace.root):  # other projects may share it
            return 0
        size = _bytes(cache)
        repo.gc(workspace=True, all_commits=workspace.git("rev-parse", "HEAD") is not None, force=True)
        return size - _bytes(cache)


def _bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
