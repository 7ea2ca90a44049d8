"""The rows that systems are scored on, and the file that their predictions are stored in."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from deadpan.metrics import confusion, scores
from deadpan.prediction import Model, Prediction
from deadpan.records import Example, Journal, Metrics, read_examples, stable_fraction, write_jsonl
from deadpan.resuming import map_chunks


def held_out(
    prepared: Path, split: str, max_rows: int | None, only: Collection[str] | None = None
) -> dict[str, tuple[list[Example], dict[str, Any]]]:
    """Each dataset's rows, and what a report must say about them."""
    datasets = {}
    for path in sorted(prepared.glob(f"*/{split}.jsonl")):
        if only is not None and path.parent.name not in only:
            continue
        whole = read_examples(path)
        # The sample depends on the ids alone, so every system and every run is scored on the same rows.
        rows = sorted(whole, key=lambda row: stable_fraction("sample", row.id))[:max_rows]
        datasets[path.parent.name] = (
            rows,
            {"split": split, "sampled": len(rows) < len(whole), "of": len(whole)},
        )
    return datasets


def answers_by_id(model: Model, rows: Sequence[Example], size: int, journal: Journal) -> dict[str, Prediction]:
    """A kill loses at most `size` answers."""

    def predict(chunk: Sequence[Example], offset: int) -> list[Any]:
        return model.predict([row.text for row in chunk], [row.context for row in chunk])

    answers = map_chunks(predict, rows, size, "answers", journal)
    return {row.id: Prediction(**answer) for row, answer in zip(rows, answers, strict=True)}


def write_guesses(
    folder: Path,
    dataset: str,
    rows: Sequence[Example],
    guesses: Sequence[int | None],
    probabilities: Sequence[float | None] | None = None,
) -> Metrics:
    """Store one system's predictions for one dataset, and return its two main scores."""
    stored: list[dict[str, Any]] = [
        {"id": row.id, "label": row.label, "predicted": guess} for row, guess in zip(rows, guesses, strict=True)
    ]
    for entry, probability in zip(stored, probabilities or (), strict=False):
        entry["probability"] = probability
    write_jsonl(folder / f"{dataset}.jsonl", stored)
    found = scores(confusion([row.label for row in rows], guesses))
    return {f"{dataset}/{key}": float(found[key]) for key in ("accuracy", "macro_f1")}


def write_predictions(folder: Path, dataset: str, rows: Sequence[Example], answers: Sequence[Prediction]) -> Metrics:
    return write_guesses(folder, dataset, rows, [own.label for own in answers], [own.probability for own in answers])
