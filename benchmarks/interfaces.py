"""Seconds for each feature through each interface, at a usual size and ten times that, on real labelled texts.

Commands and flows are timed from a cold process, in a copy of the workspace. Python, HTTP and pyfunc leave out loading.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx
import mlflow
from openpyxl import Workbook

import deadpan
from deadpan.operation.registry import Registry
from deadpan.processes import await_server, free_port, leashed
from deadpan.records import Example, read_examples, stable_fraction

DEADPAN = [sys.executable, "-m", "deadpan"]
UNSIZED = ("predict Great.", "status", "report", "estimate", "prune --dry-run", "run retrain", "promote")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return round(time.perf_counter() - started, 2)


def command(line: str, *more: object) -> None:
    subprocess.run([*DEADPAN, *line.split(), *map(str, more)], check=True, stdout=sys.stderr)


def write_rows(path: Path, rows: Sequence[Example]) -> Path:
    table = [("text", "label"), *((row.text, row.label) for row in rows)]
    if path.suffix == ".xlsx":
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for text, label in table:
            sheet.append([" ".join(filter(str.isprintable, text.split())), label])
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
    return path


def spliced(*rows: Example) -> str:
    return " ".join(word for row in rows for word in row.text.split()[::2])


def post(url: str, texts: Sequence[str]) -> None:
    with httpx.Client(trust_env=False, timeout=600) as client:
        for start in range(0, len(texts), 1000):
            inputs = [{"text": text} for text in texts[start : start + 1000]]
            client.post(f"{url}/predict", json={"inputs": inputs}).raise_for_status()


def measure(rows: Sequence[Example], url: str, only: str) -> dict[str, dict[int, float]]:
    registry = Registry(Path.cwd())
    calls = {
        "Python": deadpan.load("models/detector").predict,
        "HTTP": partial(post, url),
        "pyfunc": mlflow.pyfunc.load_model(registry.resolve("models:/detector@champion").source).predict,
    }

    def on_file(line: str, name: str) -> Callable[[int], float]:
        return lambda size: seconds(command, line.format(size), write_rows(Path(name), rows[:size]))

    def on_texts(call: Callable[..., object]) -> Callable[[int], float]:
        return lambda size: seconds(call, [row.text for row in rows[:size]])

    def retrain(size: int) -> float:
        # Rows that the workspace has would be dropped as leaks, so each takes half its words from another.
        novel = [replace(row, text=spliced(row, rows[-n])) for n, row in enumerate(rows[size : 2 * size], size)]
        write_rows(Path(f"data/inbox/{size}.csv"), novel)
        return seconds(command, "run retrain")

    features = {
        "predict: command, CSV": (2000, on_file("predict --input", "rows.csv")),
        "predict: command, workbook": (2000, on_file("predict --input", "rows.xlsx")),
        **{f"predict: {name}": (2000, on_texts(call)) for name, call in calls.items()},
        "explain: command": (4, on_file("predict --explain --threshold 0 --input", "rows.csv")),
        "evaluate: command": (1000, on_file("evaluate", "rows.csv")),
        "train: command": (300, on_file("train --output adapted-{}", "rows.csv")),
        "retrain: flow": (300, retrain),
    }
    found = {}
    for name, (usual, timed) in features.items():
        if name.startswith(only):
            found[name] = {size: timed(size) for size in (usual, 10 * usual)}
            print(f"Timed {name}: {found[name]}", file=sys.stderr)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--only", default="", help="time only the features whose names start with this")
    parser.add_argument("--json", action="store_true")
    options, port = parser.parse_args(), free_port()
    files = (options.workspace / "data/prepared").glob("*/train.jsonl")
    distinct = {row.text: row for path in sorted(files) for row in read_examples(path)}
    rows = sorted(distinct.values(), key=lambda row: stable_fraction(row.text))
    if len(rows) < 20_000:
        sys.exit(f"{options.workspace} has too few benchmark texts. Run `deadpan run` there.")
    with tempfile.TemporaryDirectory() as scratch:
        ignored = shutil.ignore_patterns(".venv", "src", "dvc.yaml", "flows", "tasks")
        shutil.copytree(options.workspace, scratch, symlinks=True, ignore=ignored, dirs_exist_ok=True)
        with chdir(scratch):
            command("init .")
            with leashed([*DEADPAN, "serve", "--port", str(port)], {}) as server:
                await_server("deadpan", f"http://127.0.0.1:{port}/health", server)
                sized = measure(rows, f"http://127.0.0.1:{port}", options.only)
            unsized = {line: seconds(command, line) for line in UNSIZED if line.startswith(options.only)}
    print(json.dumps(sized | unsized, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
