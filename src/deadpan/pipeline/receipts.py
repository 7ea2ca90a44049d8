"""`deadpan.lock`: which result each output in the workspace is, and which inbox files have been trained on.

It is committed beside `dvc.lock`. That is how a clone knows that the models it has pulled need no training.
"""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.pipeline.store import Entry, Result
from deadpan.records import read_json, replace_json

FILE, FORMAT = "deadpan.lock", 1


class Receipts:
    def __init__(self, root: Path) -> None:
        self.path, self._lock = root / FILE, threading.Lock()

    def read(self) -> dict[str, Any]:
        try:
            found: dict[str, Any] = read_json(self.path) if self.path.exists() else {"format": FORMAT}
            if found["format"] == FORMAT:
                return {"steps": {}, "inbox": [], **found}
        except ValueError, LookupError, TypeError:
            raise DeadpanError(f"{self.path} is damaged. Restore it from git, or delete it.") from None
        raise DeadpanError(f"{self.path} is from a later release. Upgrade deadpan.")

    def result(self, step: str, entry: Entry) -> Result | None:
        found = self.read()["steps"].get(step)
        usable = found and found["key"] == entry.name and not found["result"]["metrics"].get("provisional")
        return Result(**found["result"]) if usable else None

    def record(self, step: str, entry: Entry) -> None:
        with self._lock:
            receipt = {"key": entry.name, "result": vars(replace(entry.result(), series=[]))}
            self.update(steps=self.read()["steps"] | {step: receipt})

    def update(self, **parts: Any) -> None:
        if (before := self.read()) != before | parts:
            replace_json(self.path, before | parts)
