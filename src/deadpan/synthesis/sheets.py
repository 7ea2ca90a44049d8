"""The spreadsheets in which people review synthesized data, and rate it blind for RedSD's Table 4."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.prompts.tags import turns_of
from deadpan.records import each_jsonl, stable_fraction
from deadpan.synthesis.review import DECISIONS, FORMAT, RATINGS, Decisions, add_entries, content_hash, item_name
from deadpan.tables.columns import as_text, simple
from deadpan.tables.labelled import label_of
from deadpan.tables.reading import Table, open_table
from deadpan.tables.writing import Output, writer_for

_REVIEW = ["item", "about", "dialogue", "candidate", "worse", "decision", "rewrite"]
_RATING = ["item", "dialogue", "sarcastic", "plausibility", "adequacy"]
_SPELLINGS = {
    "accepted": "accept accepted a yes y ok keep true 1",
    "rejected": "reject rejected r no n drop false 0",
    "rewritten": "rewrite rewritten edit edited",
}
_DECISIONS = {word: decision for decision, words in _SPELLINGS.items() for word in words.split()}
_ITEM = re.compile(r"v(\d+)-(pair|counterfactual|rating)-[0-9a-f]{12}-([0-9a-f]{12})")


def export_sheet(synthesized: Path, review: Path, kind: str, most: int, path: Path) -> int:
    """Write up to `most` undecided items, and return how many. Flagged counterfactuals come first."""
    write = writer_for(path)
    if path.exists():
        raise DeadpanError(f"{path} exists, and may hold someone's work. Name a new file.")
    if kind == "ratings":
        columns, rows = _RATING, sorted(_ratings(synthesized), key=lambda row: stable_fraction(row["item"]))
    else:
        decisions = Decisions(review)
        sources = {"counterfactuals": _counterfactuals, "pairs": _pairs}
        ranked = (
            entry for name, each in sources.items() if kind in (name, "all") for entry in each(synthesized, decisions)
        )
        columns, rows = _REVIEW, [row for _, row in heapq.nsmallest(most, ranked, key=lambda entry: entry[0])]
    if not rows:
        raise DeadpanError("There is nothing to export. `deadpan run synthesize` makes the data, if it is enabled.")
    table = Table(path, [], lambda: iter(()), from_spreadsheet=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path, Output(table, columns, path.suffix.lower(), wrapped=True), (([], row) for row in rows))
    return len(rows)


def import_sheet(review: Path, path: Path, reviewer: str | None) -> Counter[str]:
    """Store a sheet's answers, all or none, and return how many there were of each kind."""
    table = open_table(path, "item")
    names = [simple(name) for name in table.columns]
    rating = "plausibility" in names
    if missing := [name for name in (_RATING if rating else _REVIEW) if name not in (*names, "about")]:
        raise DeadpanError(f"{path.name} has no column {missing[0]!r}. Use a sheet from `deadpan review export`.")
    if rating and not reviewer:
        raise DeadpanError("Ratings are compared between people, so say whose these are with --reviewer NAME.")
    entries: dict[str, dict[str, Any]] = {}
    for number, cells in enumerate(table.rows(), table.first_row):
        row = {name: as_text(cell).strip() for name, cell in zip(names, cells, strict=True)}
        try:
            if entry := (_rating if rating else _decision)(row):
                entry |= {"reviewer": reviewer}
                if entries.setdefault(entry["item"], entry) != entry:
                    raise ValueError("an earlier row gives another answer for this item")
        except ValueError as error:
            raise DeadpanError(f"Row {number} of {path.name}: {error}. Nothing was imported.") from None
    if not entries:
        raise DeadpanError(f"No row of {path.name} is filled in.")
    add_entries(review / (RATINGS if rating else DECISIONS), entries.values(), "item", *["reviewer"] * rating)
    return Counter(entry.get("decision", "rated") for entry in entries.values())


def _read(path: Path) -> Iterable[dict[str, Any]]:
    return each_jsonl(path) if path.exists() else []


def _counterfactuals(synthesized: Path, decisions: Decisions) -> Iterator[tuple[float, dict[str, str]]]:
    for each in _read(synthesized / "counterfactuals.jsonl"):
        if decisions.status("counterfactual", each["original"], each["turns"]) == "unreviewed":
            flags = f" Flagged: {', '.join(each['flags'])}." if each["flags"] else ""
            row = {
                "item": item_name("counterfactual", each["original"], each["turns"]),
                "about": f"Is the candidate natural, and free of the dialogue's sarcasm?{flags}",
                "dialogue": "\n".join(each["original"]),
                "candidate": "\n".join(each["turns"]),
            }
            yield stable_fraction("synthesis", *each["original"]) - bool(flags), row


def _pairs(synthesized: Path, decisions: Decisions) -> Iterator[tuple[float, dict[str, str]]]:
    for each in _read(synthesized / "reasoning.jsonl"):
        turns, label = [*each["context"], each["text"]], "sarcastic" if each["label"] else "not sarcastic"
        for pair in each["annotations"]["pairs"]:
            name = pair["dimension"]
            source, content = [*turns, name], [each["annotations"]["reason"][name], pair["worse"]]
            if decisions.status("pair", source, content) == "unreviewed":
                item = item_name("pair", source, content)
                about = f"The last turn is {label}. Is the candidate sound {name} reasoning, and the better one?"
                yield stable_fraction(item), dict(zip(_REVIEW, [item, about, "\n".join(turns), *content], strict=False))


def _ratings(synthesized: Path) -> Iterable[dict[str, str]]:
    """Nothing in a row tells which setting wrote it."""
    rated = _read(synthesized / "quality.jsonl")
    return {each["item"]: {"item": each["item"], "dialogue": "\n".join(each["turns"])} for each in rated}.values()


def _checked_item(row: Mapping[str, str], *content: str) -> str:
    if not (found := _ITEM.fullmatch(row["item"].lower())):
        raise ValueError("its item is not one that deadpan wrote")
    if int(found[1]) > FORMAT:
        raise ValueError(f"it has format {found[1]}, from a later release, so upgrade deadpan")
    if found[3] != content_hash([row[name] for name in content]):
        raise ValueError(f"its {' or '.join(content)} was edited or moved. Restore it; new wording goes under rewrite")
    return found[0]


def _decision(row: Mapping[str, str]) -> dict[str, Any] | None:
    # A CSV shows a text that starts like a formula behind an apostrophe, and people copy that along.
    rewrite = turns_of(re.sub(r"^'(?=[=+@-])", "", row["rewrite"]))
    if not row["decision"] and not rewrite:
        return None
    decision = _DECISIONS.get(simple(row["decision"] or "rewrite"))
    if decision is None:
        raise ValueError(f"the decision {row['decision'][:40]!r} is not accept, reject or rewrite")
    if (decision == "rewritten") != bool(rewrite):
        raise ValueError(f"it says {row['decision']} but has {'a' if rewrite else 'no'} rewrite")
    return {"item": _checked_item(row, "candidate", "worse"), "decision": decision, "rewrite": rewrite}


def _rating(row: Mapping[str, str]) -> dict[str, Any] | None:
    if not any(row[name] for name in _RATING[2:]):
        return None
    grades = {name: re.fullmatch(r"([1-5])([.,]0)?", row[name]) for name in ("plausibility", "adequacy")}
    if (sarcastic := label_of(row["sarcastic"])) is None or not all(grades.values()):
        raise ValueError("give yes or no under sarcastic, and 1 to 5 under plausibility and adequacy")
    numbers = {name: int(found[1]) for name, found in grades.items() if found}
    return {"item": _checked_item(row, "dialogue"), "sarcastic": sarcastic, **numbers}
