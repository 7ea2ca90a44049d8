"""Score the detector on every prepared dataset: verdicts, calibration, spans, devices, and its reliance on context."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from deadpan.detector.model import Detector
from deadpan.detector.scoring import score_rows
from deadpan.evaluation.held_out import held_out, write_predictions
from deadpan.folder import read_manifest
from deadpan.records import DEVICES, Example, Journal, Metrics, read_examples, write_json

if TYPE_CHECKING:
    from deadpan.config.params import Scoring


def score_detector(
    *, settings: Scoring, prepared: Path, model: Path, predictions: Path, report: Path, journal: Journal
) -> Metrics:
    detector = Detector(model, read_manifest(model))
    datasets = held_out(prepared, settings.split, settings.max_rows)
    contexts = [row.context for rows, _ in datasets.values() for row in rows if row.context]
    results = {}
    metrics: Metrics = {}
    for name, (rows, about) in datasets.items():
        answers, result = score_rows(detector, rows)
        write_predictions(predictions, name, rows, answers)
        rng = random.Random(0)
        if any(row.context for row in rows):
            change, changed = "context_removed", [replace(row, context=[]) for row in rows]
        else:
            change, changed = "context_added", [replace(row, context=rng.choice(contexts or [[]])) for row in rows]
        results[name] = {
            **about,
            "trained_on": name in detector.manifest.datasets,
            **result,
            change: score_rows(detector, changed)[1]["macro_f1"],
            **_explanations(detector, rows, prepared / name / "train.jsonl"),
        }
        metrics |= {f"detector/{name}/{key}": result[key]["value"] for key in ("accuracy", "macro_f1")}
    write_json(report, results)
    return metrics


def _explanations(detector: Detector, rows: Sequence[Example], train: Path) -> dict[str, Any]:
    """On every sarcastic row that has them, flagged or not: word F1 of the span, and micro-F1 of the devices."""
    marked = [row for row in rows if row.annotations.get("segments")]
    if not marked:
        return {}
    answers = detector.predict([row.text for row in marked], [row.context for row in marked], threshold=0)
    segments = [" ".join(row.annotations["segments"]) for row in marked]
    true = {(row.id, device) for row in marked for device in row.annotations["devices"] if device in DEVICES}
    named = {(row.id, device) for row, answer in zip(marked, answers, strict=True) for device in answer.devices or []}
    seen = Counter(device for row in read_examples(train) for device in row.annotations.get("devices", []))
    commonest = {(row.id, device) for row in marked for device, _ in seen.most_common(1)}
    return {
        "explained": len(marked),
        "span_f1": fmean(map(word_f1, segments, [answer.evidence or "" for answer in answers], strict=True)),
        "span_f1_whole_turn": fmean(map(word_f1, segments, [row.text for row in marked], strict=True)),
        "device_f1": _f1(Counter(true), Counter(named)),
        "device_f1_commonest": _f1(Counter(true), Counter(commonest)),
    }


def word_f1(true: str, found: str) -> float:
    return _f1(*(Counter(re.findall(r"\w+", text.lower())) for text in (true, found)))


def _f1(*counts: Counter[Any]) -> float:
    true, found = counts
    return 2 * (true & found).total() / max(1, true.total() + found.total())
