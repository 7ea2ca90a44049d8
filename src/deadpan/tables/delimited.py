"""CSV and TSV files: which separator and quoting a file uses, and where its header is."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.tables.columns import find_header, is_blank

_SAMPLE_ROWS = 200
csv.field_size_limit(10_000_000)


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    quoted: bool = True

    def records(self, path: Path) -> Iterator[list[str]]:
        with path.open(encoding=self.encoding, newline="") as lines:
            reader = csv.reader(
                lines,
                delimiter=self.separator,
                quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
                strict=True,
            )
            start = 1
            try:
                for record in reader:
                    yield record
                    start = reader.line_num + 1
            except csv.Error as error:
                raise DeadpanError(
                    f"{path.name} has a stray or unclosed quotation mark in the row that starts on line {start} "
                    f'({error}). Put that cell in quotation marks and double the ones inside it: "like ""this""".'
                ) from None


def detect_layout(path: Path, encoding: str, wanted: str | None) -> Layout:
    """The separator under which the header names a text column and the rows are as wide as the header."""
    layouts = [Layout(encoding, separator) for separator in ("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|")]
    best = max(layouts, key=lambda layout: _fit(path, layout, wanted))
    return _with_tab_quoting(path, best, wanted) if best.separator == "\t" else best


def _with_tab_quoting(path: Path, quoted: Layout, wanted: str | None) -> Layout:
    """Scripts write tweets with no quoting, and one that opens with a quotation mark would swallow the next rows.

    If every line is a whole row as it stands, quotation marks that join lines or fail are just text.
    """
    bare = replace(quoted, quoted=False)
    sample = list(islice(bare.records(path), _SAMPLE_ROWS))
    header, _ = find_header(sample, wanted)
    if "".join(map("".join, sample[:header])).count('"') % 2:  # not a title, but a heading's first line
        return quoted
    widths = [len(record) for record in islice(bare.records(path), header, None) if record]
    if min(widths, default=0) <= 1 or max(widths) > widths[0]:
        return quoted
    if len(set(widths)) == 1:
        with suppress(DeadpanError):
            if sum(1 for record in islice(quoted.records(path), header, None) if record) == len(widths):
                return quoted
        return bare
    for number, record in enumerate(quoted.records(path), 1):
        if len(record) < widths[0] and any("\t" in cell.partition("\n")[2] for cell in record):
            raise DeadpanError(
                f"A quotation mark in row {number} of {path.name} joins lines that also read as rows of their own. "
                "If they are rows, give each as many cells as the header. Otherwise save the file as .csv or .xlsx."
            )
    return quoted


def _fit(path: Path, layout: Layout, wanted: str | None) -> tuple[bool, bool, float, int]:
    rows: list[list[str]] = []
    with suppress(DeadpanError):
        for record in islice(layout.records(path), _SAMPLE_ROWS):
            rows.append(record)
    header, named = find_header(rows, wanted)
    body = [row for row in rows[header + 1 :] if not all(map(is_blank, row))]
    width = len(rows[header]) if rows else 0
    whole = sum(len(row) == width for row in body)
    return named, width > 1, whole / max(1, len(body)), whole
