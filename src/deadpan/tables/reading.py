"""Open a user's file as a table whose rows can be streamed, again and again, with every cell as it was."""

import codecs
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import chardet

from deadpan.errors import DeadpanError
from deadpan.tables.columns import find_header, is_blank
from deadpan.tables.delimited import detect_layout

MAX_BYTES = 2 * 1024**3
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
Row = list[Any]
Rows = Callable[[], Iterator[Row]]


@dataclass
class Table:
    """`rows()` yields lists as long as `columns`. A JSON Lines row is a `Record`, which knows the keys that it had."""

    path: Path
    columns: list[str]
    rows: Rows
    first_row: int = 1  # the number by which the user's editor knows the first of them
    separator: str | None = None
    from_spreadsheet: bool = False
    schema: Any = None  # Parquet's own column types
    remarks: list[str] = field(default_factory=list)

    def sample(self) -> list[Row]:
        return list(islice(self.rows(), 200))


class Record(list[Any]):
    def __init__(self, fields: dict[str, Any], columns: list[str]) -> None:
        super().__init__(map(fields.get, columns))
        self.fields = fields


def open_table(path: Path, text_column: str | None = None) -> Table:
    if not path.is_file():
        raise DeadpanError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise DeadpanError(f"{path.name} is over the limit of {MAX_BYTES // 1024**3} GB. Split it into smaller files.")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise DeadpanError(f"Cannot read {path.name}. Save it as one of {', '.join(_READERS)}.")
    with _reading(path):
        table = reader(path, text_column)
    if not table.columns:
        raise DeadpanError(f"{path.name} is empty.")

    def rows() -> Iterator[Row]:
        with _reading(path):
            yield from table.rows()

    return replace(table, rows=rows)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise DeadpanError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.") from None
    except (zipfile.BadZipFile, zlib.error, ParseError, OSError) as error:
        if getattr(error, "errno", None):  # the system's own complaint; Parquet's have no number
            raise
        raise DeadpanError(f"{path.name} is damaged. Export or copy it again.") from None


def _encoding(path: Path) -> str:
    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False)
    return "utf-8-sig" if found["encoding"] in (None, "utf-8") else str(found["encoding"])


def plain_lines(path: Path) -> Callable[[], Iterator[str]]:
    encoding = _encoding(path)

    def lines() -> Iterator[str]:
        with _reading(path), path.open(encoding=encoding) as file:
            yield from (line.removesuffix("\n") for line in file)

    return lines


def _plain(path: Path, wanted: str | None) -> Table:
    lines = plain_lines(path)
    if wanted or "\t" in next(lines(), ""):  # Excel saves tab-separated tables as .txt
        table = _delimited(path, wanted)
        if find_header([table.columns], wanted)[1]:
            return table
    return Table(path, ["text"], lambda: ([line] for line in lines()))


def _delimited(path: Path, wanted: str | None) -> Table:
    layout = detect_layout(path, _encoding(path), wanted)
    table = _below_header(path, lambda: layout.records(path), wanted, ragged=False)
    table.separator = layout.separator if len(table.columns) > 1 else None
    with path.open("rb") as file:
        table.from_spreadsheet = file.read(3) == codecs.BOM_UTF8 or layout.encoding != "utf-8-sig"
    table.remarks += ["Read as Windows-1252, since it is not valid UTF-8."] * (layout.encoding == "cp1252")
    return table


def _workbook(path: Path, wanted: str | None) -> Table:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def opened() -> Any:
        try:
            return closing(load_workbook(path, read_only=True, data_only=True))
        except zipfile.BadZipFile, KeyError, OSError:
            raise DeadpanError(f"{path.name} is damaged, locked with a password, or not an .xlsx workbook.") from None

    def records(name: str) -> Iterator[Row]:
        with opened() as book:
            book[name].reset_dimensions()  # some programs state a size that cuts the sheet short
            blank = 0
            for row in book[name].iter_rows(values_only=True):
                if all(cell is None for cell in row):
                    blank += 1  # held back, since a formatted but unused area ends in many
                    continue
                yield from ([] for _ in range(blank))
                yield [unescape(cell) if isinstance(cell, str) else cell for cell in row]
                blank = 0

    with opened() as book:
        samples = {sheet.title: list(islice(records(sheet.title), 200)) for sheet in book.worksheets}
    filled = [name for name, rows in samples.items() if rows]

    def promise(name: str) -> tuple[bool, bool, int]:
        return (
            find_header(samples[name], wanted or "text")[1],
            find_header(samples[name], wanted)[1],
            len(samples[name]),
        )

    sheet = max(filled, key=promise, default="")
    table = _below_header(path, lambda: records(sheet) if sheet else iter(()), wanted, ragged=True)
    table.from_spreadsheet = True
    if len(filled) > 1:
        table.remarks.append(f"Only the sheet {sheet!r} was read.")
    return table


def _below_header(path: Path, records: Rows, wanted: str | None, ragged: bool) -> Table:
    sample = list(islice(records(), 200))
    position, _ = find_header(sample, wanted)
    header = sample[position] if sample else []
    # A sheet can have cells under no heading; in a CSV they mean that a separator was not quoted.
    width = max(map(len, islice(records(), position, None)), default=0) if ragged else len(header)
    columns = ["" if name is None else str(name) for name in header] + [""] * (width - len(header))

    def rows() -> Iterator[Row]:
        for number, row in enumerate(islice(records(), position + 1, None), position + 2):
            if not all(map(is_blank, row[width:])):
                raise DeadpanError(
                    f"Row {number} of {path.name} has {len(row)} cells, and its header has {width}. "
                    "Put quotation marks around any text that contains the separator."
                )
            yield row[:width] + [None] * (width - len(row))

    titles = sum(not all(map(is_blank, row)) for row in sample[:position])
    return Table(
        path, columns, rows, position + 2, remarks=[f"Skipped {titles} lines above the header."] * bool(titles)
    )


def _json_lines(path: Path, wanted: str | None) -> Table:
    lines = plain_lines(path)

    def objects() -> Iterator[dict[str, Any]]:
        for number, line in enumerate(lines(), 1):
            if line.strip():
                try:
                    fields = json.loads(line)
                except ValueError, RecursionError:
                    fields = None
                if not isinstance(fields, dict):
                    raise DeadpanError(
                        f'Line {number} of {path.name} is not one JSON object, such as {{"text": "..."}}.'
                    )
                yield fields

    columns = list(dict.fromkeys(key for fields in objects() for key in fields))
    return Table(path, columns, lambda: (Record(fields, columns) for fields in objects()))


def _parquet(path: Path, wanted: str | None) -> Table:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    def rows() -> Iterator[Row]:
        with ParquetFile(path) as file:
            for batch in file.iter_batches(2048):
                yield from map(list, zip(*(column.to_pylist() for column in batch.columns), strict=True))

    try:
        with ParquetFile(path) as file:
            return Table(path, file.schema_arrow.names, rows, schema=file.schema_arrow)
    except pyarrow.ArrowInvalid:
        raise DeadpanError(f"{path.name} is damaged, or not a Parquet file.") from None


_READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".txt": _plain,
}
