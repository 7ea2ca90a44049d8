"""What shortcuts score on a dataset, as distributed and as prepared. None of them reads what a text means."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from deadpan.data.benchmarks import Corpus
from deadpan.data.cleaning import LABEL_TAG, match_key
from deadpan.data.splits import Splits
from deadpan.records import Example, stable_fraction

# Published: Sarcasm-R1, Table 1, and RedSD's total. Train and test rows, mean words, share sarcastic.
PAPER: dict[str, dict[str, float]] = {
    "ghosh": {"train": 41_373, "test": 2_000, "words": 16.8, "sarcastic": 0.451},
    "sarc": {"train": 13_667, "test": 3_406, "words": 28.4, "sarcastic": 0.5},
    "iac_v2": {"train": 7_497, "test": 1_877, "words": 48.6, "sarcastic": 0.5},
    "isarcasm": {"train": 3_465, "test": 1_400, "words": 18.1, "sarcastic": 0.219},
    "semeval": {"train": 3_832, "test": 784, "words": 13.9, "sarcastic": 0.481},
}
_ODD_SPACING = re.compile(r"\n|  | $")


def audit(dataset: str, corpus: Corpus, splits: Splits, removed: Counter[str]) -> dict[str, Any]:
    known, test = corpus.rows, corpus.tagged_test or corpus.official_test
    if not test:  # what a reader would do: cut a fifth of the rows at random
        test = [row for row in corpus.rows if stable_fraction("naive", row.id) < 0.2]
        known = [row for row in corpus.rows if stable_fraction("naive", row.id) >= 0.2]
    rows = [row for part in splits.values() for row in part]
    return {
        "distributed": len(corpus.rows) + len(corpus.official_test),
        "official_test": bool(corpus.official_test),
        "rows": {name: len(part) for name, part in splits.items()},
        "words": fmean(len(" ".join(row.turns).split()) for row in rows),
        "sarcastic": fmean(row.label for row in rows),
        "paper": PAPER.get(dataset),
        "removed": dict((+removed).most_common()),
        "before": shortcuts(known, test),
        "after": shortcuts(splits["train"] + splits["dev"] + splits["select"], splits["test"]),
    }


def shortcuts(known: Sequence[Example], test: Sequence[Example]) -> dict[str, float]:
    """Accuracies on `test`. A rule that has nothing to go on answers 0."""
    by_text = _labels_by(known, lambda row: match_key(row.text))
    by_group = _labels_by(known, lambda row: row.group)

    def accuracy(rule: Callable[[Example], object], rows: Sequence[Example] = test) -> float:
        return fmean(bool(rule(row)) == row.label for row in rows)

    same_group = accuracy(lambda row: by_group.get(row.group, 0.5) > 0.5)
    return {
        "hashtag": accuracy(lambda row: LABEL_TAG.search(row.text)),
        "lookup": accuracy(lambda row: by_text.get(match_key(row.text), 0) > 0.5),
        "sibling": max(same_group, accuracy(lambda row: by_group.get(row.group, 0.5) < 0.5)),
        # Scored on the training side, since SemEval's spacing gives the label away there and not in its test set.
        "spacing": accuracy(lambda row: _ODD_SPACING.search(row.text), known),
        "majority": max(accuracy(lambda _: 0), accuracy(lambda _: 1)),
    }


def _labels_by(rows: Sequence[Example], key: Callable[[Example], str]) -> dict[str, float]:
    labels = defaultdict(list)
    for row in rows:
        labels[key(row)].append(row.label)
    return {name: fmean(values) for name, values in labels.items() if name}
