"""Build each split's reasoning pairs and pass them through the gate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from great_expectations import expectations as expect

from deadpan.data.gate import Suite, bad_rows, filled, holds, untagged
from deadpan.records import (
    DIMENSIONS,
    PAIR_KINDS,
    STRATEGIES,
    Example,
    Journal,
    Metrics,
    Pair,
    read_examples,
    stable_fraction,
    write_jsonl,
)
from deadpan.synthesis.pairs import mismatched_pairs, synthesized_pairs

if TYPE_CHECKING:
    from deadpan.config.params import Gate, Pairs

_TEXTS = ("text", "better", "worse", "strength", "flaw")
_STRATEGIES = [*STRATEGIES, "inaccurate", "mismatched"]

_TOO_FEW = "a split lacks a dimension or a kind of pair (synthesize more rows, or set pairs.starter)"


def build_pairs(
    *, settings: Pairs, gate: Gate, starter: Path, reasoning: Path, out: Path, quarantine: Path, journal: Journal
) -> Metrics:
    taught: dict[str, list[Example]] = {"train": [], "dev": [], "test": []}
    for row in read_examples(reasoning):
        taught[_split_of(row)].append(replace(row, id=f"taught-{row.id}"))
    pairs = {}
    for split, own in taught.items():
        rows = read_examples(starter / f"{split}.jsonl") if settings.starter else []
        # Held-out pairs depend on no setting, so that every run is scored on the same ones.
        per_text = settings.mismatched_per_text if split == "train" else 1
        pairs[split] = [
            pair for part in (rows, own) for pair in synthesized_pairs(part) + mismatched_pairs(part, per_text, seed=0)
        ]
    passed, bad = gate_pairs(pairs, gate)
    for split, kept in passed.items():
        write_jsonl(out / f"{split}.jsonl", kept)
    write_jsonl(quarantine, bad)
    return {f"{split}_pairs": len(kept) for split, kept in passed.items()} | {"quarantined_pairs": len(bad)}


def gate_pairs(
    splits: Mapping[str, Sequence[Pair]], settings: Gate
) -> tuple[dict[str, list[Pair]], list[dict[str, Any]]]:
    rows = [(split, pair) for split, pairs in splits.items() for pair in pairs]
    table = pd.DataFrame([vars(pair) | {"split": split} for split, pair in rows])
    if rows:
        table["cell"] = [f"{split}:{pair.dimension}:{pair.kind}" for split, pair in rows]
        table["differs"] = table["better"].str.strip().str.lower() != table["worse"].str.strip().str.lower()
        table["source_in_one_split"] = table.groupby("source")["split"].transform("nunique") == 1
    suite = Suite(
        row_rules={
            **filled(*_TEXTS),
            "repeated id": expect.ExpectColumnValuesToBeUnique(column="id"),
            "unknown dimension": expect.ExpectColumnValuesToBeInSet(column="dimension", value_set=list(DIMENSIONS)),
            "unknown strategy": expect.ExpectColumnValuesToBeInSet(column="strategy", value_set=_STRATEGIES),
            "label hashtag": untagged("text"),
            "both reasonings are the same": holds("differs"),
        },
        table_rules={
            "splits overlap in a source text": holds("source_in_one_split"),
            _TOO_FEW: expect.ExpectColumnDistinctValuesToContainSet(
                column="cell", value_set=[f"{s}:{d}:{k}" for s in splits for d in DIMENSIONS for k in PAIR_KINDS]
            ),
        },
    )
    bad = bad_rows("the reasoning pairs", table, suite, settings.max_bad_share)
    passed: dict[str, list[Pair]] = {split: [] for split in splits}
    for position, (split, pair) in enumerate(rows):
        if position not in bad:
            passed[split].append(pair)
    return passed, [{"reasons": why, **vars(rows[at][1])} for at, why in bad.items()]


def _split_of(row: Example) -> str:
    """A teacher sees training rows only, so some of those are held out from the reward models."""
    if row.annotations["dataset"] == "starter":  # its stored pairs are in training
        return "train"
    return {0: "test", 1: "dev"}.get(int(10 * stable_fraction("pairs", row.group)), "train")
