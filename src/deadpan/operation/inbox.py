"""Take labelled files from `data/inbox`, and set aside those that are unreadable or harm the model.

A file is always in exactly one of three folders, and moves by a rename, so a kill loses none.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from deadpan.config.operation import INBOX
from deadpan.digests import digest
from deadpan.display import printable
from deadpan.errors import DeadpanError
from deadpan.pipeline.receipts import Receipts
from deadpan.pipeline.versioning import check_pulled
from deadpan.pipeline.workspace import Busy, Workspace

FOLDER, REJECTED, REASON = "data/inbox", "data/inbox/rejected", ".reason.txt"
_NOT_DATA = re.compile(r"README\.md|[.~].*|.*\.(part|partial|tmp|crdownload)", re.IGNORECASE)
_QUIET_SECONDS = 2  # a file that changes within this time is still being written


class Inbox:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.receipts = workspace, Receipts(workspace.root)
        self.kept = workspace.root / "data/own" / INBOX
        self.due = False
        self._put_back: list[Path] = []

    @property
    def taken(self) -> list[Path]:
        return sorted(self.kept.glob("[!.]*"))

    def take_all(self) -> None:
        if waiting := {path: _stamp(path) for path in waiting_files(self.workspace.root)}:
            time.sleep(_QUIET_SECONDS)
        for path, stamp in waiting.items():
            if path.exists() and _stamp(path) == stamp:
                self._take(path)

    def settle(self, harm: str) -> None:
        """After a round of training. If several new files did harm together, each is tried alone."""
        trained = self.receipts.read()["inbox"]
        new = [path for path in self.taken if path.name not in trained]
        self.due = bool(harm and new)  # another round, if only to restore the models from before
        if not self.due:
            self.receipts.update(inbox=[path.name for path in self.taken])
        elif len(new) == 1:
            self._reject(new[0], new[0].name.partition("-")[2], f"Training on it did harm. {harm}")
        else:
            inbox = self.workspace.root / FOLDER
            self._put_back += [path.rename(_unused(inbox, path.name.partition("-")[2])) for path in new[1:]]
            return
        if self._put_back:
            self._take(self._put_back.pop(0))
            self.due = True

    def _take(self, path: Path) -> None:
        from deadpan.data.inbox import check_file

        try:
            content = digest(path)
            if same := next((other for other in self.taken if digest(other) == content), None):
                raise DeadpanError(f"It is the same as data/own/{INBOX}/{same.name}, which was taken before.")
            rows = check_file(path, self.workspace.params.gate)
        except MemoryError:
            raise
        except Exception as error:  # whatever is wrong with one file, it must not block the schedule
            return self._reject(path, path.name, str(error) if isinstance(error, DeadpanError) else repr(error))
        numbers = [int(match[0]) for name in self.taken if (match := re.match(r"\d+", name.name))]
        self.kept.mkdir(parents=True, exist_ok=True)
        path.rename(self.kept / f"{max(numbers, default=0) + 1:05}-{path.name}")
        print(f"Took {printable(path.name)}: {rows:,} rows.")

    def _reject(self, path: Path, name: str, reason: str) -> None:
        (folder := self.workspace.root / REJECTED).mkdir(parents=True, exist_ok=True)
        target = _unused(folder, name)
        target.with_name(target.name + REASON).write_text(f"{reason}\n", encoding="utf-8", errors="replace")
        path.rename(target)
        print(printable(f"Set aside {name}, in {REJECTED}: {reason}"))


@contextmanager
def open_inbox(force: bool) -> Iterator[Inbox]:
    """Hold the workspace and take what has come. The inbox is `due` until its files have been trained on."""
    inbox = Inbox(Workspace.open(Path.cwd()))
    unfinished = inbox.workspace.state / "retraining"
    with ExitStack() as held:
        try:
            held.enter_context(inbox.workspace.locked())
        except Busy:
            print("Another run is using the workspace, so any new files wait for the next time.")
            yield inbox
            return
        check_pulled(inbox.workspace.root)
        inbox.take_all()
        inbox.due = (
            force or unfinished.exists() or [path.name for path in inbox.taken] != inbox.receipts.read()["inbox"]
        )
        if inbox.due:
            unfinished.touch()
        else:
            print(f"Nothing new in {FOLDER}.")
        yield inbox
        unfinished.unlink(missing_ok=True)


def waiting_files(root: Path) -> list[Path]:
    return sorted(path for path in (root / FOLDER).glob("*") if path.is_file() and not _NOT_DATA.fullmatch(path.name))


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _unused(folder: Path, name: str) -> Path:
    return next(path for n in count(1) if not (path := folder / (name if n == 1 else f"{n}-{name}")).exists())
