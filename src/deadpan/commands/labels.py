"""`train` and `evaluate`: the commands that take a file with the user's own labels."""

import json
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from deadpan.data.own import read_seen, text_hash
from deadpan.detector.model import Detector
from deadpan.detector.scoring import score_rows
from deadpan.display import interval, percent, print_table, printable
from deadpan.errors import DeadpanError
from deadpan.metrics import confusion, scores
from deadpan.opening import find_model, open_model
from deadpan.records import Example
from deadpan.tables.labelled import read_labelled

_SHOWN = ("accuracy", "macro_f1", "sarcastic_precision", "sarcastic_recall", "sarcastic_f1", "plain_f1")
_WORST = 5


def train(options: Namespace) -> None:
    if options.output.exists() and (not options.output.is_dir() or any(options.output.iterdir())):
        raise DeadpanError(f"{options.output} exists already. Give --output a new folder.")
    start = open_model(options.model)
    if not isinstance(start, Detector):
        raise DeadpanError("`deadpan train` adapts a detector. Build one with `deadpan run detector`.")
    rows = _read(options)
    from deadpan.detector.adapting import adapt

    report = adapt(start, find_model(options.model), rows, options.file.name, options.output)
    print("Rows: " + ", ".join(f"{count:,} {part}" for part, count in report["rows"].items()))
    print("Removed: " + (", ".join(f"{count:,} {why}" for why, count in report["removed"].items()) or "none"))
    _print_metrics("Held-out test rows", {when: report[when] for when in ("before", "after")})
    if report["after"]["macro_f1"]["value"] <= report["before"]["macro_f1"]["value"]:
        print(
            "\nAdapting did not raise macro-F1 on these rows. More labels may help; until then, keep the first model."
        )
    print(f"\nWrote {options.output}. Use it with: deadpan predict --model {options.output} --input FILE")


def evaluate(options: Namespace) -> None:
    model, rows = open_model(options.model), _read(options)
    seen = read_seen(find_model(options.model))
    fresh = [row for row in rows if text_hash(row.text) not in seen] if seen else rows
    if not fresh:
        raise DeadpanError(f"This model was trained on every text in {options.file.name}. Evaluate it on other rows.")
    if left_out := len(rows) - len(fresh):
        print(f"Left out {left_out:,} rows that this model was trained on.", file=sys.stderr)
    rows = fresh
    predictions, result = score_rows(model, rows, options.threshold)
    used = model.threshold if options.threshold is None else options.threshold
    thresholds = []
    for cut in sorted({used, *(step / 10 for step in range(1, 10))}):
        guesses = [None if p.probability is None else int(p.probability > cut) for p in predictions]
        at = scores(confusion([row.label for row in rows], guesses))
        thresholds.append({"threshold": cut, "flagged": guesses.count(1), **{key: float(at[key]) for key in _SHOWN}})
    wrong = [
        {"row": int(row.id.rpartition("-")[2]), "label": row.label, "probability": p.probability, "text": row.text}
        for row, p in zip(rows, predictions, strict=True)
        if p.label == 1 - row.label
    ]
    errors: dict[str, Any] = {
        kind: sorted((e for e in wrong if e["label"] == label), key=_probability, reverse=not label)[:_WORST]
        for kind, label in (("false_alarms", 0), ("misses", 1))
    }
    if options.json:
        return print(
            json.dumps(
                {
                    "model": model.name,
                    "threshold": used,
                    "seen_in_training": left_out,
                    **result,
                    "thresholds": thresholds,
                    **errors,
                }
            )
        )
    _print_metrics(f"{model.name} at threshold {used}", {"score": result})
    print_table(
        "By threshold, in %. To choose one without flattering it, use other rows than those you report",
        [key.replace("_", " ") for key in thresholds[0]],
        ([str(at["threshold"]), str(at["flagged"]), *(percent(at[key]) for key in _SHOWN)] for at in thresholds),
    )
    for kind, worst in errors.items():
        lines = ([str(e["row"]), f"{e['probability']:.2f}", printable(e["text"][:100])] for e in worst)
        if worst:
            print_table(f"Worst {kind.replace('_', ' ')}", ["row", "probability", "text"], lines)


def _probability(error: Mapping[str, Any]) -> float:
    return float(error["probability"])


def _read(options: Namespace) -> list[Example]:
    rows, skipped = read_labelled(
        options.file, "row", options.text_column, options.label_column, options.context_column
    )
    for why, count in skipped.items():
        print(f"Skipped {count:,} rows {why}.", file=sys.stderr)
    return rows


def _print_metrics(title: str, results: Mapping[str, Any]) -> None:
    first = next(iter(results.values()))
    rows = [[key.replace("_", " "), *(interval(at[key]) for at in results.values())] for key in _SHOWN]
    for row, key in zip(rows, _SHOWN, strict=True):
        row.append(percent(first["majority"][key]) if key in first["majority"] else "")
    rows.append(["calibration error", *(percent(at["calibration_error"]) for at in results.values()), ""])
    print_table(f"{title}: n = {first['n']:,}, in % (95% interval)", ["", *results, "majority class"], rows)
    if first["unparsed"]:
        print(f"{first['unparsed']:,} rows got no verdict, and count as wrong.")
