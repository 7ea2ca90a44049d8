"""What people decided about synthesized data. It is kept in `data/review`, which git versions and the steps read.

An item's name is made from its content, not its position. Accepting and rejecting hold for that exact content. A
rewrite belongs to the source text, so it outlives a change of teacher.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from deadpan.data.cleaning import match_key
from deadpan.errors import DeadpanError
from deadpan.records import read_jsonl, replacing, stable_hash, write_jsonl

FORMAT = 1
Kind = Literal["pair", "counterfactual", "rating"]
DECISIONS, RATINGS = "decisions.jsonl", "ratings.jsonl"


def content_hash(content: Sequence[str]) -> str:
    """Of the words alone, which survive whatever a spreadsheet does to quotation marks and line ends."""
    return stable_hash(match_key(" ".join(content)))


def item_name(kind: Kind, source: Sequence[str], content: Sequence[str]) -> str:
    return f"v{FORMAT}-{kind}-{stable_hash(*source)}-{content_hash(content)}"


class Decisions:
    def __init__(self, folder: Path) -> None:
        self.by_item = {entry["item"]: entry for entry in read_entries(folder / DECISIONS)}
        self.rewrites = {_slot(item): entry["rewrite"] for item, entry in self.by_item.items() if entry.get("rewrite")}

    def rewrite(self, kind: Kind, source: Sequence[str]) -> list[str] | None:
        return self.rewrites.get(_slot(item_name(kind, source, []))) if self.rewrites else None

    def status(self, kind: Kind, source: Sequence[str], content: Sequence[str]) -> str:
        """`rejected`, `rewritten`, `accepted` or `unreviewed`."""
        entry = self.by_item.get(item_name(kind, source, content)) if self.by_item else None
        status: str = entry["decision"] if entry else "unreviewed"
        return "rewritten" if status != "rejected" and self.rewrite(kind, source) else status


def read_entries(path: Path) -> list[dict[str, Any]]:
    try:
        entries = read_jsonl(path) if path.exists() else []
        formats = {int(entry["item"].split("-")[0][1:]) for entry in entries}
    except json.JSONDecodeError, KeyError, TypeError, ValueError:
        raise DeadpanError(f"{path} is damaged, perhaps by a merge. Each line must be one JSON object.") from None
    if max(formats, default=FORMAT) > FORMAT:
        raise DeadpanError(f"{path} has format {max(formats)}, from a later release. Upgrade deadpan.")
    return entries


def add_entries(path: Path, new: Iterable[Mapping[str, Any]], *key: str) -> None:
    """A new entry replaces an old one with the same key, and goes last, so that the latest rewrite wins."""
    entries: dict[tuple[Any, ...], Mapping[str, Any]] = {}
    for entry in (*read_entries(path), *new):
        entries.pop(own := tuple(entry[part] for part in key), None)
        entries[own] = entry
    with replacing(path) as partial:
        write_jsonl(partial, entries.values())


def _slot(item: str) -> str:
    return item.rpartition("-")[0]
