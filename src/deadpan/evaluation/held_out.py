"""The rows that systems are scored on, and the file that their predictions are stored in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.records import Example, read_examples, stable_fraction, write_jsonl

if TYPE_CHECKING:
    from deadpan.config.params import Scoring


def held_out(prepared: Path, settings: Scoring) -> dict[str, tuple[list[Example], dict[str, Any]]]:
    """Each dataset's rows, and what a report must say about them."""
    datasets = {}
    for path in sorted(prepared.glob(f"*/{settings.split}.jsonl")):
        whole = read_examples(path)
        # The sample depends on the ids alone, so every system and every run is scored on the same rows.
        rows = sorted(whole, key=lambda row: stable_fraction("sample", row.id))[: settings.max_rows]
        datasets[path.parent.name] = (
            rows,
            {"split": settings.split, "sampled": len(rows) < len(whole), "of": len(whole)},
        )
    return datasets


def predicted_label(answer: Mapping[str, Any]) -> int | None:
    return None if answer["sarcastic"] is None else int(answer["sarcastic"])


def write_predictions(path: Path, rows: Sequence[Example], answers: Sequence[Mapping[str, Any]]) -> None:
    write_jsonl(
        path,
        (
            {
                "id": row.id,
                "label": row.label,
                "predicted": predicted_label(answer),
                "probability": answer["probability"],
            }
            for row, answer in zip(rows, answers, strict=True)
        ),
    )
