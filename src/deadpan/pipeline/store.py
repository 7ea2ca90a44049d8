"""Finished results by fingerprint, outside DVC's outputs, so that going back to old settings trains nothing."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from deadpan.digests import digest
from deadpan.pipeline.steps import SAMPLES
from deadpan.records import Metrics, read_json, write_json


@dataclass(frozen=True)
class Result:
    metrics: Metrics
    notes: list[str]
    series: list[tuple[int, Metrics]]
    seconds: float
    digests: dict[str, str]  # of each output, by its path in the workspace


class Entry:
    """One step's result for one fingerprint. It appears whole, by a rename, or not at all."""

    def __init__(self, state: Path, name: str) -> None:
        self.name = name
        self.folder = state / "store" / name
        self.work = state / "work" / name
        self.checkpoints = self.work / "checkpoints"
        self.staging = self.work / "outputs"

    def read(self) -> Result | None:
        """The stored result, unless it is missing, damaged, or a stand-in that must be tried again."""
        try:
            result = self.result()
            whole = all(digest(self.folder / path) == expected for path, expected in result.digests.items())
        except FileNotFoundError, ValueError:
            return None
        return result if whole and not result.metrics.get("provisional") else None

    def result(self) -> Result:
        return Result(**read_json(self.folder / "result.json"))

    def lock(self) -> FileLock:
        """A worker that was given up for dead can still be writing."""
        return FileLock(self.work.parent / f".{self.name}.lock")

    def adopt(self, root: Path, result: Result) -> bool:
        """Store the files that `dvc pull` left in the workspace, if they are this result's. It pulls no samples."""
        absent = [path for path in result.digests if path.startswith(SAMPLES) and not (root / path).exists()]
        needed = {path: expected for path, expected in result.digests.items() if path not in absent}
        if not all((root / path).exists() and digest(root / path) == expected for path, expected in needed.items()):
            return False
        self.begin(result.digests)
        for path in needed:
            _copy(root / path, self.staging / path)
        for path in absent:
            (self.staging / path).touch() if Path(path).suffix else (self.staging / path).mkdir()
        self.finish(replace(result, digests={path: digest(self.staging / path) for path in result.digests}))
        return True

    def begin(self, outputs: Iterable[str]) -> None:
        _remove(self.staging)
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        for path in outputs:
            (self.staging / path).parent.mkdir(parents=True, exist_ok=True)

    def finish(self, result: Result) -> None:
        write_json(self.staging / "result.json", result)
        _remove(self.folder)
        self.folder.parent.mkdir(exist_ok=True)
        self.staging.rename(self.folder)
        _remove(self.work)

    def publish(self, root: Path) -> None:
        """Copy each output into the workspace, unless it is there already."""
        os.utime(self.folder)  # pruning goes by the last use
        for path, expected in self.result().digests.items():
            place(self.folder / path, expected, root / path)


def place(source: Path, expected: str, target: Path) -> None:
    """Copy a file or folder whose digest is `expected`, unless `target` has that already. It appears whole."""
    if target.exists() and digest(target) == expected:
        return
    copy, old = (target.with_name(f".{target.name}{part}.partial") for part in ("", ".old"))
    for stale in (copy, old):
        _remove(stale)
    target.parent.mkdir(parents=True, exist_ok=True)
    _copy(source, copy)
    if target.is_dir():
        target.rename(old)
    copy.replace(target)
    _remove(old)


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
