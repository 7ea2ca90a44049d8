"""File-to-file throughput of the detector against transformers pipelines, on distinct real texts.

Each side reads the same CSV, scores it and writes a CSV. Loading the model is outside the clock for all. The texts are
cut into rounds, and the sides take turns in each. A peer's batch size is its best on a separate sample.
"""

import argparse
import csv
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import deadpan
from deadpan.records import read_examples, stable_fraction
from deadpan.tables.scoring import Job, score_file

BATCH_SIZES = (1, 4, 8, 16, 64)
TUNING_TEXTS = 192


def real_texts(workspace: Path, count: int) -> list[str]:
    files = [path for path in (workspace / "data/prepared").glob("*/*.jsonl") if path.parent.name != "starter"]
    texts = sorted({row.text for path in files for row in read_examples(path)}, key=stable_fraction)
    if len(texts) < count:
        sys.exit(f"{workspace} has {len(texts)} benchmark texts, and {count} are needed. Run `deadpan data` there.")
    return texts[:count]


def write_texts(path: Path, texts: list[str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    return path


def run_pipeline(classify: Any, batch_size: int, source: Path, target: Path) -> None:
    with source.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    answers = classify([row["text"] for row in rows], batch_size=batch_size, truncation=True)
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*row.values(), *answer.values()] for row, answer in zip(rows, answers, strict=True))


def seconds(score: Callable[[Path, Path], object], source: Path) -> float:
    started = time.perf_counter()
    score(source, source.with_suffix(".out.csv"))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--texts", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    from transformers import pipeline

    folder, texts = options.workspace / "models/detector", real_texts(options.workspace, options.texts + TUNING_TEXTS)
    job = Job(deadpan.load(folder), ["status", "sarcastic", "probability", "evidence", "devices", "model"])
    sides: dict[str, Callable[[Path, Path], object]] = {"deadpan": partial(score_file, job)}
    best = {}
    with tempfile.TemporaryDirectory() as scratch:
        tuning = write_texts(Path(scratch, "tuning.csv"), texts[options.texts :])
        # Each peer's head is untrained, which costs the same time as a trained one.
        for name, model in {"roberta_base": "FacebookAI/roberta-base", "same_weights": str(folder / "weights")}.items():
            classify = pipeline("text-classification", model, device="cpu")
            classify("Warm up.")
            times = {size: seconds(partial(run_pipeline, classify, size), tuning) for size in BATCH_SIZES}
            best[name] = min(times, key=times.__getitem__)
            sides[name] = partial(run_pipeline, classify, best[name])
        totals = dict.fromkeys(sides, 0.0)
        for number in range(options.rounds):
            source = write_texts(Path(scratch, "texts.csv"), texts[number : options.texts : options.rounds])
            for name, score in sides.items():
                totals[name] += seconds(score, source)
                print(f"round {number + 1}: {name} {totals[name]:.1f} s so far", file=sys.stderr)
    result = {
        "texts": options.texts,
        "seconds": totals,
        "texts_per_second": {name: options.texts / total for name, total in totals.items()},
        "batch_size": best,
        "speedup": totals["roberta_base"] / totals["deadpan"],
        "speedup_same_weights": totals["same_weights"] / totals["deadpan"],
    }
    print(json.dumps(result, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
