"""Adapt a detector to one user's labelled file, and measure it on held-out rows before and after."""

import math
import random
import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from deadpan.config.params import Gate, Optimiser
from deadpan.data.example_gate import gate_examples
from deadpan.data.leaks import deduplicate, remove_leaks
from deadpan.data.own import read_seen, text_hash, usable, write_seen
from deadpan.data.splits import split_by_label
from deadpan.detector.card import OWN_SOURCE, SOURCES, write_card
from deadpan.detector.lessons import batches, mixture
from deadpan.detector.model import MAX_CHARACTERS, Detector
from deadpan.detector.network import Network
from deadpan.detector.scoring import score_rows
from deadpan.detector.training import fit, save_detector
from deadpan.errors import DeadpanError
from deadpan.folder import WEIGHTS
from deadpan.records import Example, QuietJournal, read_json, write_json, write_jsonl

MIN_ROWS_PER_CLASS = 10
_GATE = Gate(max_bad_share=0.02, max_characters=MAX_CHARACTERS)
_BATCH_SIZE, _LEARNING_RATE, _SEED = 16, 5e-5, 42


def adapt(start: Detector, folder: Path, rows: list[Example], name: str, out: Path) -> dict[str, Any]:
    """Write the adapted model to `out`, which appears whole or not at all, and return its report."""
    removed: Counter[str] = Counter()
    seen = read_seen(folder)
    rows = deduplicate(usable(rows, MAX_CHARACTERS, removed), removed, exact=True)
    # A row that the starting model has learnt can teach again, but can measure nothing.
    splits = split_by_label([row for row in rows if text_hash(row.text) not in seen])
    fresh = Counter(row.label for part in splits.values() for row in part)
    splits["train"] += [row for row in rows if text_hash(row.text) in seen]
    remove_leaks({name: splits}, {name: removed})
    if min(fresh[0], fresh[1]) < MIN_ROWS_PER_CLASS:
        raise DeadpanError(
            f"{name} has {fresh[1]} sarcastic and {fresh[0]} other distinct texts that this model has not seen. "
            f"Training needs at least {MIN_ROWS_PER_CLASS} of each, and a few hundred to help."
        )
    splits, quarantined = gate_examples(name, splits, _GATE)
    removed["quarantined"] = len(quarantined)

    size = len(splits["train"])
    passes = min(8.0, max(2.0, 4000 / size))  # a small file needs more passes to make enough steps
    steps = math.ceil(size * passes / _BATCH_SIZE)
    settings = Optimiser(learning_rate=_LEARNING_RATE, warmup_steps=steps // 10, checkpoint_steps=steps + 1)
    lessons = batches(
        mixture({name: _likeliest_windows(start, splits["train"])}, {name: passes}, random.Random(_SEED)),
        start.encode,
        _BATCH_SIZE,
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        staged, base = Path(scratch, "model"), start.manifest.base
        shutil.copytree(folder / WEIGHTS, staged / WEIGHTS, copy_function=shutil.copyfile)
        torch.manual_seed(_SEED)
        network = Network(folder / WEIGHTS)
        fit(network, lessons, settings, base, _SEED, QuietJournal(Path(scratch)))
        datasets = sorted({*start.manifest.datasets, name})
        adapted = save_detector(staged, network, start.inference, base, datasets, [splits["dev"]])
        report: dict[str, Any] = {
            "rows": {part: len(kept) for part, kept in splits.items()},
            "removed": dict(+removed),
            "before": score_rows(start, splits["test"])[1],
            "after": score_rows(adapted, splits["test"])[1],
        }
        sources = read_json(folder / SOURCES) | {name: OWN_SOURCE}
        write_seen(staged, seen | {text_hash(row.text) for row in splits["train"] + splits["dev"]})
        write_card(staged, adapted, sources, {name: report["after"]}, "test")
        write_json(staged / "adaptation.json", report)
        write_jsonl(staged / "quarantine.jsonl", ({key: row[key] for key in ("id", "reasons")} for row in quarantined))
        staged.rename(out)
    return report


def _likeliest_windows(detector: Detector, rows: list[Example]) -> list[Example]:
    """Cut each long text to the window that decides its score. Its opening may be plain even if it is sarcastic."""
    long = [n for n, own in enumerate(detector.encode([(row.text, []) for row in rows])) if len(own) > 1]
    cut = list(rows)
    for n, readings in zip(long, detector.read([(rows[n].text, rows[n].context) for n in long]), strict=True):
        window = max(readings, key=lambda reading: reading.logit).window
        offsets = window.text.offsets
        cut[n] = replace(rows[n], text=rows[n].text[offsets[window.start][0] : offsets[window.end - 1][1]])
    return cut
