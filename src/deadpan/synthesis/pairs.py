"""Reasoning pairs for the reward models, from each row's stored reasoning.

Synthesized pairs differ in style, so a judge can win them without reading the text. Mismatched pairs set a row's good
reasoning against the good reasoning of another row, and only reading the text decides those.
"""

import random
from collections.abc import Sequence

from deadpan.prompts.judge import MISMATCHED_FLAW
from deadpan.records import Example, Pair


def synthesized_pairs(rows: Sequence[Example]) -> list[Pair]:
    return [
        Pair(
            id=f"{row.id}-{entry['dimension']}-{number}",
            source=row.id,
            text=row.text,
            context=row.context,
            better=row.annotations["reason"][entry["dimension"]],
            dataset=row.annotations.get("dataset", "starter"),
            **{key: entry[key] for key in ("dimension", "worse", "strategy", "strength", "flaw")},
        )
        for row in rows
        for number, entry in enumerate(row.annotations.get("pairs", []))
    ]


def mismatched_pairs(rows: Sequence[Example], per_text: int, seed: int) -> list[Pair]:
    """`per_text` pairs for each row and dimension. Every other pair takes its partner from the opposite label."""
    rng = random.Random(seed)
    reasoned = [row for row in rows if "pairs" in row.annotations]
    by_label = {label: [row for row in reasoned if row.label == label] for label in (0, 1)}
    pairs = []
    # Counting within each label makes both labels equally common as partners, so that a label predicts nothing.
    for label, own in by_label.items():
        for position, row in enumerate(own):
            strengths = {entry["dimension"]: entry["strength"] for entry in row.annotations["pairs"]}
            for dimension, strength in strengths.items():
                for number in range(per_text):
                    pool = by_label[label ^ (position + number) % 2]
                    others = [other for other in rng.sample(pool, min(2, len(pool))) if other.id != row.id]
                    pairs += [
                        Pair(
                            id=f"{row.id}-{dimension}-mismatched-{number}",
                            source=row.id,
                            text=row.text,
                            context=row.context,
                            dimension=dimension,
                            better=row.annotations["reason"][dimension],
                            worse=other.annotations["reason"][dimension],
                            strategy="mismatched",
                            strength=strength,
                            flaw=MISMATCHED_FLAW,
                            dataset=row.annotations.get("dataset", "starter"),
                        )
                        for other in others[:1]
                    ]
    return pairs
