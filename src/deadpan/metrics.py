"""Classification metrics with bootstrap intervals. A missing prediction counts as the wrong label."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from deadpan.intervals import RESAMPLES, percentile_interval

CLASSES = ("plain", "sarcastic")  # indexed by label
_QUOTATION = re.compile(r'"([^"]*)"|“([^“”]*)”')


def confusion(labels: Sequence[int], predicted: Sequence[int | None]) -> np.ndarray:
    """Counts by label (rows) and prediction (columns)."""
    counts = np.zeros((2, 2), dtype=int)
    for label, guess in zip(labels, predicted, strict=True):
        counts[label, 1 - label if guess is None else guess] += 1
    return counts


def scores(counts_B22: np.ndarray) -> dict[str, np.ndarray]:
    """Every metric of each confusion matrix. A ratio with nothing in its denominator is 0."""
    hits_B2 = np.diagonal(counts_B22, axis1=-2, axis2=-1)
    actual_B2, guessed_B2 = counts_B22.sum(-1), counts_B22.sum(-2)
    by_class = {
        "f1": 2 * hits_B2 / np.maximum(actual_B2 + guessed_B2, 1),
        "precision": hits_B2 / np.maximum(guessed_B2, 1),
        "recall": hits_B2 / np.maximum(actual_B2, 1),
    }
    return {
        "accuracy": hits_B2.sum(-1) / actual_B2.sum(-1),
        **{f"macro_{name}": values.mean(-1) for name, values in by_class.items()},
        **{f"{cls}_{name}": values[..., n] for n, cls in enumerate(CLASSES) for name, values in by_class.items()},
    }


def evaluate(labels: Sequence[int], predicted: Sequence[int | None]) -> dict[str, Any]:
    counts = confusion(labels, predicted)
    # Resampling rows with replacement is the same as drawing the four cells from a multinomial.
    cells = np.random.default_rng(0).multinomial(len(labels), counts.ravel() / len(labels), RESAMPLES)
    resampled = scores(cells.reshape(-1, 2, 2))
    majority = scores(confusion(labels, [int(2 * sum(labels) > len(labels))] * len(labels)))
    return {
        "n": len(labels),
        "unparsed": sum(guess is None for guess in predicted),
        **{name: percentile_interval(float(value), resampled[name]) for name, value in scores(counts).items()},
        "confusion": counts.tolist(),
        "majority": {name: float(majority[name]) for name in ("accuracy", "macro_f1")},
    }


def evaluate_seeds(labels: Sequence[int], runs: Sequence[Sequence[int | None]]) -> dict[str, Any]:
    """Each metric's mean over several runs on the same rows, with its interval over those rows."""
    if len(runs) == 1:
        return evaluate(labels, runs[0])
    cells = [
        [3 * label if guess == label else 1 + label for label, guess in zip(labels, run, strict=True)] for run in runs
    ]
    cell_SN4, size = np.eye(4)[cells], len(labels)
    weight_BN = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    resampled, found = (scores(np.reshape(at, (len(runs), -1, 2, 2))) for at in (weight_BN @ cell_SN4, cell_SN4.sum(1)))
    return {
        "n": size,
        "unparsed": sum(guess is None for run in runs for guess in run),
        **{name: percentile_interval(values.mean(), resampled[name].mean(0)) for name, values in found.items()},
    }


def quotations_found(reasoning: Iterable[str], turns: Sequence[str]) -> list[bool]:
    """For each quotation in the reasoning, whether its words occur in one of the turns, in order and unbroken."""
    sources = [_words(turn) for turn in turns]
    quoted = (_words(straight or curly) for section in reasoning for straight, curly in _QUOTATION.findall(section))
    return [any(words in source for source in sources) for words in quoted if words.strip()]


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "


def calibration_error(scored: Sequence[tuple[int, float]], bins: int = 10) -> float:
    """From labels and probabilities: the mean gap between the two, within equal-width bins of probability."""
    labels, probabilities = np.array(scored, dtype=float).reshape(-1, 2).T
    gaps = np.bincount(np.minimum(probabilities * bins, bins - 1).astype(int), labels - probabilities)
    return float(np.abs(gaps).sum() / max(1, len(labels)))
