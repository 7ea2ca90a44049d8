"""A user's labelled file as examples."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.prediction import tidy_cell
from deadpan.records import DEVICES, Example, stable_hash
from deadpan.tables import columns
from deadpan.tables.reading import Table, open_table

_SPELLINGS = {
    1: "1 1.0 1,0 yes y true t sarcastic sarcasm sarc ironic irony",
    0: "0 0.0 0,0 no n false f not notsarcastic nonsarcastic notsarcasm nonsarcasm nosarcasm notsarc literal sincere",
}
_LABELS = {word: label for label, words in _SPELLINGS.items() for word in words.split()}
_DEVICES = {columns.simple(device): device for device in DEVICES}
_SEGMENT_NAMES, _DEVICE_NAMES = {"segment", "segments", "sarcasticsegment"}, {"device", "devices", "rhetoricaldevice"}


def label_of(mark: str) -> int | None:
    return _LABELS.get(mark if any(map(str.isdigit, mark)) else columns.simple(mark))


def read_labelled(
    path: Path, name: str, text: str | None = None, label: str | None = None, context: str | None = None
) -> tuple[list[Example], Counter[str]]:
    """The rows that have a text and a label, and how many lack one. A label that is not understood is an error."""
    table = open_table(path, text)
    text_at = columns.text_column(table.columns, table.sample(), text)
    label_at, context_at = columns.label_column(table.columns, label), columns.context_column(table.columns, context)
    rows, skipped = [], Counter[str]()
    for number, row in enumerate(table.rows(), table.first_row):
        said, mark = columns.as_text(row[text_at]), columns.as_text(row[label_at]).strip()
        if not mark or not tidy_cell(said):
            skipped["without a label" if tidy_cell(said) else "without a text"] += 1
            continue
        value = _label(table, number, label_at, mark)
        turns = [] if context_at is None else columns.as_turns(row[context_at])
        rows.append(Example(f"{name}-{number}", tidy_cell(said), [tidy_cell(turn) for turn in turns], value, ""))
    if not rows:
        raise DeadpanError(f"{path.name} has no row with both a text and a label.")
    # Replies to one context stay in one split, unless it is a survey's question or a channel's name and holds so many
    # rows that no split could take them. Groups come from contents, so reordering the file moves no row.
    sizes = Counter(tuple(row.context) for row in rows)

    def grouped(row: Example) -> Example:
        shared = row.context if row.context and sizes[tuple(row.context)] <= len(rows) / 20 else [row.text]
        return replace(row, group=f"{name}-{stable_hash(*shared)}")

    return [grouped(row) for row in rows], skipped


def read_sarcastic(path: Path, name: str, text: str | None, label: str | None, context: str | None) -> list[Example]:
    """A file's sarcastic rows (all, if it has no labels), with any segments and devices that it gives."""
    table = open_table(path, text)
    text_at, context_at = (
        columns.text_column(table.columns, table.sample(), text),
        columns.context_column(table.columns, context),
    )
    labelled = label or columns.named(table.columns, columns.LABEL_NAMES)
    label_at = columns.label_column(table.columns, label) if labelled else None
    segment_at, device_at = (columns.named(table.columns, names) for names in (_SEGMENT_NAMES, _DEVICE_NAMES))
    rows = []
    for number, row in enumerate(table.rows(), table.first_row):
        said, mark = (
            tidy_cell(columns.as_text(row[text_at])),
            "1" if label_at is None else columns.as_text(row[label_at]).strip(),
        )
        if not said or not mark or not _label(table, number, label_at or 0, mark):
            continue
        segments = [tidy_cell(part) for at in segment_at for part in columns.as_turns(row[at]) if part.strip()]
        names = [
            part
            for at in device_at
            for cell in columns.as_turns(row[at])
            for part in re.split("[,;]", cell)
            if part.strip()
        ]
        if unknown := [part for part in names if columns.simple(part) not in _DEVICES]:
            raise DeadpanError(
                f"Row {number} of {path.name} has the device {unknown[0].strip()[:40]!r}. Use {', '.join(DEVICES)}, or "
                "leave it blank for the model to propose."
            )
        given = {"segments": segments, "devices": [_DEVICES[columns.simple(part)] for part in names]}
        turns = [] if context_at is None else [tidy_cell(turn) for turn in columns.as_turns(row[context_at])]
        own = f"{name}-{stable_hash(*turns, said)}"
        rows.append(Example(own, said, turns, 1, own, {key: value for key, value in given.items() if value}))
    if not rows:
        raise DeadpanError(f"{path.name} has no sarcastic text.")
    return rows


def _label(table: Table, number: int, column: int, mark: str) -> int:
    if (value := label_of(mark)) is None:
        raise DeadpanError(
            f"Row {number} of {table.path.name} has the label {mark[:40]!r} in the column {table.columns[column]!r}. "
            "Use 1/0, yes/no, true/false or sarcastic/not, or leave it blank to skip the row."
        )
    return value
