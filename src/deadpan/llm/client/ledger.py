"""Every reply and every charge, in one SQLite file outside all stage outputs.

A call's highest possible cost is written down before it is sent and corrected when its reply arrives. So the cap holds
however many calls are in flight, and a call that a kill or a time-out leaves unanswered stays counted.
"""

import sqlite3
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.llm.client.messages import Reply

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE replies (key TEXT PRIMARY KEY, outcome TEXT NOT NULL, text TEXT NOT NULL, max_tokens INTEGER NOT NULL);
CREATE TABLE charges (id INTEGER PRIMARY KEY, key TEXT NOT NULL, dollars REAL NOT NULL, batch TEXT);
CREATE INDEX charges_in_batches ON charges (batch) WHERE batch IS NOT NULL;
CREATE TABLE batches (token TEXT PRIMARY KEY, provider TEXT, model TEXT, max_tokens INTEGER, created REAL, id TEXT);
CREATE TABLE batch_ids (id TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Hold:
    id: int
    key: str
    dollars: float


@dataclass(frozen=True)
class Batch:
    token: str  # ours; `id` is the provider's, and None until it confirms
    provider: str
    model: str
    max_tokens: int
    created: float
    id: str | None


class Ledger:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(path)
        (found,) = self.db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise DeadpanError(f"{path} has format {found}, from a later release. Upgrade deadpan.")
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + ("" if found else _SCHEMA))
        self.spent: float = self.db.execute("SELECT total(dollars) FROM charges").fetchone()[0]

    def close(self) -> None:
        self.db.close()

    def reply(self, key: str, max_tokens: int) -> Reply | None:
        found = self.db.execute(
            "SELECT outcome, text FROM replies WHERE key = ? AND (outcome != 'cut_off' OR max_tokens >= ?)",
            (key, max_tokens),
        ).fetchone()
        return Reply(*found) if found else None

    def hold(self, key: str, dollars: float) -> Hold:
        with self.db:
            return self._hold(key, dollars, None)

    def settle(self, hold: Hold, dollars: float, reply: Reply | None = None, max_tokens: int = 0) -> None:
        with self.db:
            self.db.execute("UPDATE charges SET dollars = ?, batch = NULL WHERE id = ?", (dollars, hold.id))
            if reply:
                text = reply.text.encode(errors="replace").decode()  # JSON can carry half an emoji
                self.db.execute("REPLACE INTO replies VALUES (?, ?, ?, ?)", (hold.key, reply.outcome, text, max_tokens))
        self.spent += dollars - hold.dollars

    def open_batch(self, provider: str, model: str, max_tokens: int, dollars: dict[str, float]) -> Batch:
        batch = Batch(uuid.uuid4().hex, provider, model, max_tokens, time.time(), None)
        with self.db:
            self.db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", tuple(vars(batch).values()))
            for key, most in dollars.items():
                self._hold(key, most, batch.token)
        return batch

    def confirm_batch(self, batch: Batch, given: str) -> None:
        with self.db:
            self.db.execute("UPDATE batches SET id = ? WHERE token = ?", (given, batch.token))
            self.db.execute("REPLACE INTO batch_ids VALUES (?)", (given,))

    def batch_ids(self) -> set[str]:
        """Of every batch that was ever confirmed."""
        return {given for (given,) in self.db.execute("SELECT id FROM batch_ids")}

    def batches(self, provider: str) -> list[Batch]:
        return [Batch(*row) for row in self.db.execute("SELECT * FROM batches WHERE provider = ?", (provider,))]

    def holds(self, batch: Batch) -> list[Hold]:
        return [
            Hold(*row)
            for row in self.db.execute("SELECT id, key, dollars FROM charges WHERE batch = ?", (batch.token,))
        ]

    def close_batch(self, batch: Batch) -> None:
        """Release what is still held: the provider bills no request that it did not answer."""
        for hold in self.holds(batch):
            self.settle(hold, 0)
        with self.db:
            self.db.execute("DELETE FROM batches WHERE token = ?", (batch.token,))

    def _hold(self, key: str, dollars: float, batch: str | None) -> Hold:
        cursor = self.db.execute("INSERT INTO charges VALUES (NULL, ?, ?, ?)", (key, dollars, batch))
        self.spent += dollars
        return Hold(cursor.lastrowid or 0, key, dollars)
