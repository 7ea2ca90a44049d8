"""Write a table's rows with their predictions. The user's cells pass through, and text never becomes a formula."""

import csv
import datetime
import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.tables.columns import as_text, simple
from deadpan.tables.reading import Record, Row, Table

Scored = Iterable[tuple[Row, Mapping[str, Any]]]
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


class _LongInteger:
    """Marks a column with an integer that a float would round."""


@dataclass(frozen=True)
class Output:
    table: Table
    fields: list[str]  # of a prediction
    suffix: str
    wrapped: bool = False  # a workbook for reading long cells in

    @property
    def added(self) -> list[str]:
        """The fields' column names. If one is taken, all get a prefix, so that they read as a set."""
        taken, prefix = {simple(name) for name in self.table.columns}, ""
        while any(simple(prefix + name) in taken for name in self.fields):
            prefix += "deadpan_"
        return [prefix + name for name in self.fields]

    @property
    def keys(self) -> list[str]:
        """The table's column names, told apart for formats that allow a name only once."""
        keys: list[str] = []
        for name in self.table.columns:
            while name in keys:
                name += "_"
            keys.append(name)
        return keys


def writer_for(path: Path) -> Callable[[Path, Output, Scored], None]:
    if path.suffix.lower() not in _WRITERS:
        raise DeadpanError(f"Cannot write {path.name}. End the output's name in one of {', '.join(_WRITERS)}.")
    return _WRITERS[path.suffix.lower()]


def json_lines(output: Output, scored: Scored) -> Iterable[str]:
    keys, added = output.keys, list(zip(output.added, output.fields, strict=True))
    for row, prediction in scored:
        own = row.fields if isinstance(row, Record) else dict(zip(keys, map(_finite, row), strict=True))
        yield json.dumps(own | {name: prediction.get(key) for name, key in added}, default=str) + "\n"


def _finite(cell: Any) -> Any:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _as_string(cell: Any) -> str:
    if isinstance(cell, dict | list):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return as_text(cell).encode(errors="backslashreplace").decode()


def _flat(value: Any) -> Any:
    """A prediction's field as one cell."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {text}" for name, text in value.items())
    return ", ".join(value) if isinstance(value, list) else value


def _json_lines(path: Path, output: Output, scored: Scored) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json_lines(output, scored))


def _delimited(path: Path, output: Output, scored: Scored) -> None:
    def inert(value: Any) -> str:
        text = _as_string(_flat(value))
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

    table = output.table
    separator = "\t" if output.suffix != ".csv" else ";" if table.separator == ";" else ","
    # Without a byte order mark, Excel reads a CSV in the Windows code page, so a file from Excel gets one.
    with path.open("w", encoding="utf-8-sig" if table.from_spreadsheet else "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(table.columns + output.added)
        for row, prediction in scored:
            writer.writerow([*map(_as_string, row), *(inert(prediction.get(name)) for name in output.fields)])


def _workbook(path: Path, output: Output, scored: Scored) -> None:
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True, "remove_timezone": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        if output.wrapped:
            sheet.set_column(0, len(output.added) - 1, 36, book.add_format({"text_wrap": True, "valign": "top"}))
            sheet.freeze_panes(1, 0)
        moments = {
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.time: book.add_format({"num_format": "hh:mm:ss"}),
            datetime.timedelta: book.add_format({"num_format": "[h]:mm:ss"}),
        }

        def write(number: int, cells: Iterable[Any]) -> None:
            for column, cell in enumerate(map(_finite, cells)):
                # Excel keeps 15 digits, so a longer id is written as text.
                if isinstance(cell, bool | float) or (isinstance(cell, int) and abs(cell) < 10**15):
                    failed = sheet.write(number, column, cell)
                elif type(cell) in moments and not getattr(cell, "tzinfo", None):
                    failed = sheet.write_datetime(number, column, cell, moments[type(cell)])
                else:
                    failed = cell not in (None, "") and sheet.write_string(number, column, _as_string(cell))
                if failed:
                    raise DeadpanError(
                        f"Row {number + 1} does not fit in a workbook ({_CELL_CHARACTERS:,} characters in a cell, "
                        f"{_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} columns). Write to .csv; finished scores are reused."
                    )

        write(0, output.table.columns + output.added)
        for number, (row, prediction) in enumerate(scored, 1):
            write(number, [*row, *(_flat(prediction.get(name)) for name in output.fields)])


def _parquet(path: Path, output: Output, scored: Scored) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    table = output.table
    if table.schema is not None:
        own, as_strings = list(table.schema), set()
    else:
        kinds: list[set[type]] = [set() for _ in table.columns]
        for row in table.rows():
            for seen, cell in zip(kinds, row, strict=True):
                seen.add(str if isinstance(cell, int) and abs(cell) >= 2**63 else type(cell))
                if isinstance(cell, int) and abs(cell) > 2**53:
                    seen.add(_LongInteger)
        native = {
            frozenset({bool}): pa.bool_(),
            frozenset({int}): pa.int64(),
            frozenset({int, _LongInteger}): pa.int64(),
            frozenset({float}): pa.float64(),
            frozenset({int, float}): pa.float64(),
            frozenset({datetime.datetime}): pa.timestamp("us"),
        }
        # Any other mixture, or a nested value, has no Parquet type that keeps it but text.
        found = [native.get(frozenset(seen - {type(None)})) for seen in kinds]
        own = [pa.field(name, kind or pa.string()) for name, kind in zip(output.keys, found, strict=True)]
        as_strings = {n for n, kind in enumerate(found) if kind is None}
    ours = {"sarcastic": pa.bool_(), "reasoner_agrees": pa.bool_(), "probability": pa.float64()}
    added = [pa.field(name, ours.get(key, pa.string())) for name, key in zip(output.added, output.fields, strict=True)]
    schema, pending = pa.schema(own + added, table.schema and table.schema.metadata), iter(scored)
    with ParquetWriter(path, schema) as writer:
        while batch := list(islice(pending, 8192)):
            cells = [
                [_as_string(row[n]) if n in as_strings and row[n] is not None else row[n] for row, _ in batch]
                for n in range(len(own))
            ]
            cells += [[_flat(prediction.get(name)) for _, prediction in batch] for name in output.fields]
            writer.write_table(
                pa.Table.from_arrays(list(map(pa.array, cells, schema.types, strict=True)), schema=schema)
            )


_WRITERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".xlsx": _workbook,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
