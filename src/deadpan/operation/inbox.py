"""Take labelled files from `data/inbox`, and set aside those that are unreadable or harm the model.

A file is always in exactly one of three folders, and moves by a rename, so a kill loses none.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from deadpan.config.operation import INBOX
from deadpan.data.own import taken_files
from deadpan.digests import digest
from deadpan.display import printable
from deadpan.errors import DeadpanError
from deadpan.operation.promotion import lacks_benchmarks
from deadpan.pipeline.receipts import Receipts
from deadpan.pipeline.running import Run
from deadpan.pipeline.steps import CHAMPIONS
from deadpan.pipeline.tracking_store import TrackingError
from deadpan.pipeline.versioning import check_pulled
from deadpan.pipeline.workspace import Busy, Workspace

FOLDER, REJECTED, REASON = "data/inbox", "data/inbox/rejected", ".reason.txt"
_NOT_DATA = re.compile(r"README\.md|[.~].*|.*\.(part|partial|tmp|crdownload)", re.IGNORECASE)
_DATASETS = {"detector": "detector.training.datasets", "reasoner": "policy.prompts.datasets"}
_QUIET_SECONDS = 2  # a file that changes within this time is still being written


class Inbox:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.receipts = workspace, Receipts(workspace.root)
        self.kept = workspace.root / "data/own" / INBOX
        self.due = self.deferred = False
        self._queue: list[Path] = []
        self._suspect: tuple[Path, Mapping[str, str]] | None = None
        self._excused: set[str] = set()

    @property
    def taken(self) -> list[Path]:
        return taken_files(self.kept.parent)

    @property
    def has_changed(self) -> bool:
        return bool([path.name for path in self.taken] != self.receipts.read()["inbox"])

    @property
    def new(self) -> list[Path]:
        trained = self.receipts.read()["inbox"]
        return [path for path in self.taken if path.name not in trained]

    def take_all(self) -> None:
        if waiting := {path: _stamp(path) for path in waiting_files(self.workspace.root)}:
            time.sleep(_QUIET_SECONDS)
        for path, stamp in waiting.items():
            if path.exists() and _stamp(path) == stamp:
                self._take(path)

    def prepare(self, data_steps: Callable[[], None]) -> bool:
        """Whether a round can go on to train. If the data is refused, that counts as the new files' harm."""
        try:
            data_steps()
        except DeadpanError as error:
            if not self.new or isinstance(error, TrackingError):
                raise
            self.settle({"data": str(error)})
            return False
        if any(lacks_benchmarks(Run.current(), folder) for folder in (self.workspace.root / CHAMPIONS).glob("[!.]*")):
            raise DeadpanError("The champion's benchmarks cannot be reached, so nothing is retrained until they can.")
        return True

    def settle(self, harm: Mapping[str, str]) -> None:
        """After each round of training, with what it harmed.

        If several new files do harm together, each is tried alone. One that does harm alone is left out for a round,
        which restores the earlier models, and is blamed only for what those do not harm too.
        """
        new, self.due = self.new, True
        if not new:
            self._excused |= harm.keys()
        if self._suspect:
            (path, found), self._suspect = self._suspect, None
            if own := [reason for key, reason in found.items() if key not in self._excused]:
                self._reject(path, f"Training on it did harm. {' '.join(own)}")
            else:
                self._queue.insert(0, path)
        elif len(new) > 1 and harm.keys() - self._excused:
            self._queue += map(self._put_back, new[1:])
            return
        elif new and harm.keys() - self._excused:
            self._suspect = self._put_back(new[0]), harm
            return
        self.receipts.update(inbox=[path.name for path in self.taken])
        if self.deferred:
            self.deferred = False
            self.take_all()
        while self._queue and not self.has_changed:
            self._take(self._queue.pop(0))
        self.due = self.has_changed

    def _put_back(self, path: Path) -> Path:
        return path.rename(_unused(self.workspace.root / FOLDER, path.name.partition("-")[2]))

    def _take(self, path: Path) -> None:
        from deadpan.data.inbox import check_file

        try:
            if path.is_symlink():
                raise DeadpanError("It is a link, whose target can change or go. Copy the file itself.")
            content = digest(path)
            if same := next((other for other in self.taken if digest(other) == content), None):
                raise DeadpanError(f"It is the same as data/own/{INBOX}/{same.name}, which was taken before.")
            rows = check_file(path, self.workspace.params.gate)
        except MemoryError:
            raise
        except Exception as error:  # whatever is wrong with one file, it must not block the schedule
            return self._reject(path, str(error) if isinstance(error, DeadpanError) else repr(error))
        names = [*(other.name for other in self.taken), *self.receipts.read()["inbox"]]  # a withdrawn file's too
        numbers = [int(match[0]) for name in names if (match := re.match(r"\d+", name))]
        self.kept.mkdir(parents=True, exist_ok=True)
        path.rename(self.kept / f"{max(numbers, default=0) + 1:05}-{path.name}")
        print(f"Took {printable(path.name)}: {rows:,} rows.")

    def _reject(self, path: Path, reason: str) -> None:
        (folder := self.workspace.root / REJECTED).mkdir(parents=True, exist_ok=True)
        target = _unused(folder, path.name)
        target.with_name(target.name + REASON).write_text(f"{reason}\n", encoding="utf-8", errors="replace")
        path.rename(target)
        print(printable(f"Set aside {path.name}, in {REJECTED}: {reason}"))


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
        root, params = inbox.workspace.root, inbox.workspace.params
        check_pulled(inbox.workspace)
        keys = [_DATASETS[model] for model in params.retrain.models]
        if waiting_files(root) and not any(INBOX in params.at(key) for key in keys):
            raise DeadpanError(f"No model would learn from the inbox. Add {INBOX} to {' or '.join(keys)}.")
        # New files are judged against a champion, so a workspace without one first trains without them.
        inbox.deferred = bool(waiting_files(root)) and not (root / CHAMPIONS).exists()
        if not inbox.deferred:
            inbox.take_all()
        inbox.due = force or inbox.deferred or unfinished.exists() or inbox.has_changed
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
