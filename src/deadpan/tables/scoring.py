"""Score a file of any size, in order, in bounded memory.

Each distinct text's prediction goes into a small database as soon as it is made. That scores duplicates once, and
after a kill the same command reads them back and writes the whole output afresh, so no row is lost or doubled.
"""

import hashlib
import json
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from deadpan.drift import Tally
from deadpan.errors import DeadpanError
from deadpan.prediction import Model
from deadpan.tables import columns
from deadpan.tables.reading import Row, Table, open_table
from deadpan.tables.writing import Output, json_lines, writer_for

_CHUNK_CHARACTERS = 2_000_000


@dataclass
class Summary:
    text_column: str
    context_column: str | None
    remarks: list[str]
    statuses: Counter[str] = field(default_factory=Counter)
    devices: Counter[str] = field(default_factory=Counter)
    scores: Tally = field(default_factory=Tally)
    sarcastic: int = 0
    reasoned: int = 0
    reused: int = 0  # duplicates, and rows scored before an interruption


@dataclass(frozen=True)
class Job:
    model: Model
    fields: list[str]
    threshold: float | None = None
    text_column: str | None = None
    context_column: str | None = None


def score_file(job: Job, source: Path, target: Path | None) -> Summary:
    """Write `source` with predictions to `target`, or as JSON Lines to standard output."""
    if target and target.exists() and source.exists() and target.samefile(source):
        raise DeadpanError(f"The output would overwrite the input, {source}. Give --output another name.")
    if target and target.is_dir():
        raise DeadpanError(f"{target} is a folder. Give --output a file's name.")
    table = open_table(source, job.text_column)
    scorer = _Scorer(job, table)
    if target is None:
        with closing(sqlite3.connect("")) as known:
            sys.stdout.writelines(json_lines(Output(table, job.fields, ".jsonl"), scorer.run(known)))
        return scorer.summary

    write = writer_for(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Named after the input, so that the scores serve an output in another format too.
    progress, lock = (target.with_name(f".{source.name}.deadpan-{part}") for part in ("progress", "lock"))
    partial = target.with_name(f".{target.name}.partial")
    try:
        with FileLock(lock, blocking=False):
            try:
                with closing(sqlite3.connect(progress)) as known:
                    write(partial, Output(table, job.fields, target.suffix.lower()), scorer.run(known))
                partial.replace(target)
                progress.unlink()
            finally:
                partial.unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
    except Timeout:
        raise DeadpanError(f"Another run is scoring {source.name} into {target.parent}. Wait for it to end.") from None
    except sqlite3.Error as error:
        raise DeadpanError(
            f"Cannot use {progress}: {error}. Free some space, or delete that file to start over."
        ) from None
    return scorer.summary


class _Scorer:
    def __init__(self, job: Job, table: Table) -> None:
        self.job, self.table = job, table
        self.text_at = columns.text_column(table.columns, table.sample(), job.text_column)
        self.context_at = columns.context_column(table.columns, job.context_column)
        context = None if self.context_at is None else table.columns[self.context_at]
        self.summary = Summary(table.columns[self.text_at], context, table.remarks)
        self.total = sum(1 for _ in table.rows())  # also finds a broken row before anything is scored

    def run(self, known: sqlite3.Connection) -> Iterator[tuple[Row, dict[str, Any]]]:
        known.execute("CREATE TABLE IF NOT EXISTS predictions (key BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID")
        with tqdm(total=self.total, unit="row", mininterval=1, delay=1) as bar:
            for chunk in self._chunks():
                for row, prediction in zip(chunk, self._predict(chunk, known), strict=True):
                    self.summary.statuses[prediction["status"]] += 1
                    self.summary.sarcastic += bool(prediction["sarcastic"])
                    self.summary.reasoned += "reasoning" in prediction
                    self.summary.devices.update(prediction.get("devices", ()))
                    self.summary.scores.add(prediction.get("model"), prediction["probability"])
                    yield row, prediction
                bar.update(len(chunk))

    def _chunks(self) -> Iterator[list[Row]]:
        # A reasoner is so much slower that it must save its work more often.
        most, rows = 128 if "reasoning" in self.job.fields else 2048, self.table.rows()
        while True:
            chunk, characters = [], 0
            for row in islice(rows, most):
                chunk.append(row)
                if (characters := characters + len(columns.as_text(row[self.text_at]))) > _CHUNK_CHARACTERS:
                    break
            if not chunk:
                return
            yield chunk

    def _predict(self, chunk: list[Row], known: sqlite3.Connection) -> list[dict[str, Any]]:
        model, keys = self.job.model, []
        threshold = model.threshold if self.job.threshold is None else self.job.threshold
        found: dict[bytes, dict[str, Any]] = {}
        new: dict[bytes, tuple[str, list[str]]] = {}
        for row in chunk:
            turns = [] if self.context_at is None else columns.as_turns(row[self.context_at])
            question = (columns.as_text(row[self.text_at]), turns)
            keys.append(key := hashlib.sha256(ascii((model.name, threshold, question)).encode()).digest()[:16])
            if stored := known.execute("SELECT value FROM predictions WHERE key = ?", [key]).fetchone():
                found[key] = json.loads(stored[0])
            else:
                new[key] = question
        predictions = model.predict([text for text, _ in new.values()], [turns for _, turns in new.values()], threshold)
        found |= {key: prediction.to_dict() for key, prediction in zip(new, predictions, strict=True)}
        with known:
            known.executemany("INSERT INTO predictions VALUES (?, ?)", [(key, json.dumps(found[key])) for key in new])
        self.summary.reused += len(chunk) - len(new)
        return [found[key] for key in keys]
