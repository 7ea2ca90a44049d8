"""Recognise a table's header, and the columns that hold its text, context and labels."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from deadpan.errors import DeadpanError

TEXT_NAMES = frozenset(
    {"text", "fulltext", "reviewtext", "commenttext", "tweettext", "messagetext", "reviewbody", "selftext"}
    | {"body", "description", "comment", "comments", "message", "tweet", "content", "review", "post", "feedback"}
    | {"utterance", "sentence", "response", "reply", "headline"}
)
LABEL_NAMES = frozenset({"label", "labels", "sarcastic", "issarcastic", "sarcasm", "issarcasm", "class", "target"})
_SUMMARIES = re.compile("subject|title|summary|name")  # prose, but never silently taken for a missing message


def simple(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(rows: Sequence[Sequence[Any]], wanted: str | None) -> tuple[int, bool]:
    """The header's position below any titles, and whether it names a text column."""
    names = {simple(wanted)} if wanted else TEXT_NAMES
    filled = [sum(not is_blank(cell) for cell in row) for row in rows]
    if not any(filled):
        return 0, False
    usual = Counter(filter(None, filled)).most_common(1)[0][0]
    # Titles are narrower than the table. The header may be too, by the unnamed index column that pandas writes.
    wide = [count > 0 and count + is_blank(row[0]) >= usual for row, count in zip(rows, filled, strict=True)]
    first = wide.index(True)
    found = [
        n for n, row in enumerate(rows[:30]) if any(simple(cell) in names for cell in row if isinstance(cell, str))
    ]
    for n in found:
        if wide[n] and (n == first or (usual > 1 and not filled[n - 1] and _like_names(rows[n]))):
            return n, True
    if first - 1 in found and not _like_names(rows[first]):  # a header whose rows are too wide
        return first - 1, True
    return first, False


def _like_names(row: Sequence[Any]) -> bool:
    cells = [as_text(cell).rstrip() for cell in row]  # a leading space is what follows a comma in a sentence
    return not any(len(cell.split()) > 3 or re.search(r"^ .* |\s.*[.!]$|^[\d.,]+$", cell) for cell in cells)


def column_named(columns: Sequence[str], wanted: str, option: str) -> int:
    found = [n for n, name in enumerate(columns) if name == wanted]
    found = found or [n for n, name in enumerate(columns) if simple(name) == simple(wanted)]
    if len(found) != 1:
        problem = "More than one column is" if found else "No column is"
        raise DeadpanError(f"{problem} named {wanted!r} ({option}). The columns are {_listed(columns)}.")
    return found[0]


def text_column(columns: Sequence[str], sample: Sequence[Sequence[Any]], wanted: str | None) -> int:
    if wanted:
        return column_named(columns, wanted, "--text-column")
    # `comments` is as often a count as a text.
    usual = [n for n in named(columns, TEXT_NAMES) if not _is_numeric([row[n] for row in sample])]
    found = named(columns, {"text"}) or usual
    if len(found) == 1:
        return found[0]
    prose = [n for n in range(len(columns)) if _is_prose([row[n] for row in sample])]
    if not found and not _like_names(columns):
        raise DeadpanError(
            f"The first row ({_listed(columns)}) looks like data, not a header. Add a header row that names the "
            "text column `text`, or name the column with --text-column."
        )
    candidates = found or prose or list(range(len(columns)))
    candidates += [
        n for n, name in enumerate(columns) if not found and n not in candidates and simple(name) == "subject"
    ]
    if len(candidates) == 1 and not _SUMMARIES.search(simple(columns[candidates[0]])):
        return candidates[0]
    raise DeadpanError(
        f"It is not clear which column holds the text. Candidates: {_listed([columns[n] for n in candidates])}. "
        "Choose one with --text-column."
    )


def context_column(columns: Sequence[str], wanted: str | None) -> int | None:
    if wanted:
        return column_named(columns, wanted, "--context-column")
    return next(iter(named(columns, {"context"})), None)


def label_column(columns: Sequence[str], wanted: str | None) -> int:
    if wanted:
        return column_named(columns, wanted, "--label-column")
    found = named(columns, LABEL_NAMES)
    if len(found) != 1:
        candidates = _listed([columns[n] for n in found] or columns)
        raise DeadpanError(
            f"It is not clear which column holds the labels: {candidates}. Choose one with --label-column."
        )
    return found[0]


def as_text(cell: object) -> str:
    if isinstance(cell, bytes):  # older Parquet writers store text so
        return cell.decode(errors="backslashreplace")
    return "" if cell is None or cell != cell else str(cell)  # NaN is how some writers leave a cell blank


def as_turns(cell: object) -> list[str]:
    """A context cell is one earlier turn, or a list of them (in a CSV, as JSON)."""
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    return [turn for turn in map(as_text, cell if isinstance(cell, list) else [cell]) if turn]


def named(columns: Sequence[str], names: Collection[str]) -> list[int]:
    return [n for n, name in enumerate(columns) if simple(name) in names]


def _is_numeric(cells: Sequence[Any]) -> bool:
    texts = [text for text in map(as_text, cells) if text.strip()]
    return bool(texts) and not any(char.isalpha() for text in texts for char in text)


def _is_prose(cells: Sequence[Any]) -> bool:
    lengths = [len(re.findall(r"[^\W\d]{2,}\S*", cell)) for cell in cells if isinstance(cell, str) and cell.strip()]
    return bool(lengths) and sum(lengths) >= 3 * len(lengths)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:30])
