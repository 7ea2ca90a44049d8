"""Choose the policy's training rows, and the default reasoning that its own must beat on each.

The paper does not define the default. It is the row's stored reasoning, or else a frozen sample of the start.
"""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError
from deadpan.policy.reasoner import Reasoner
from deadpan.records import Example, Journal, Metrics, Reasoning, each_jsonl, read_examples, write_jsonl
from deadpan.resuming import map_chunks

if TYPE_CHECKING:
    from deadpan.config.params import Prompts

_ATTEMPTS = 4  # a row whose samples are all malformed is left out


def choose_prompts(
    *,
    settings: Prompts,
    seed: int,
    twins: bool,
    prepared: Path,
    reasoning: Path,
    start: Path,
    out: Path,
    journal: Journal,
) -> Metrics:
    """Without `twins`, RedSD's counterfactuals are left out."""
    reasoner = Reasoner(start, settings.batch_size)
    present = [name for name in settings.datasets if (prepared / name).is_dir()] or ["starter"]
    taught = {row["id"]: row["annotations"]["reason"] for row in each_jsonl(reasoning)}
    candidates = [
        (name, replace(row, annotations={"reason": taught[row.id]}) if row.id in taught else row)
        for name, row in balanced(
            {name: read_examples(prepared / name / "train.jsonl") for name in present}, taught, seed
        )
        if twins or "twin_devices" not in row.annotations
    ]
    chosen: list[tuple[str, Example, list[int]]] = []
    too_long = 0
    for dataset, row in candidates:
        if len(chosen) == settings.count:
            break
        if prompt := reasoner.encode(row.text, row.context):
            chosen.append((dataset, row, prompt))
        else:
            too_long += 1

    def defaults(chunk: Sequence[tuple[str, Example, list[int]]], offset: int) -> list[Reasoning | None]:
        stored = settings.default_reasoning == "stored"
        found = [row.annotations.get("reason") if stored else None for _, row, _ in chunk]
        for attempt in range(_ATTEMPTS):
            missing = [n for n, default in enumerate(found) if default is None]
            samples = reasoner.complete([chunk[n][2] for n in missing], temperature=1, seed=seed + offset + attempt)
            for n, (continuation,) in zip(missing, samples, strict=True):
                found[n] = reply.reasoning if (reply := reasoner.read(continuation)) else None
        return found

    reasonings = map_chunks(defaults, chosen, 4 * settings.batch_size, "defaults", journal)
    rows = [
        {
            "id": row.id,
            "dataset": name,
            "text": row.text,
            "context": row.context,
            "label": row.label,
            "default": default,
        }
        for (name, row, _), default in zip(chosen, reasonings, strict=True)
        if default
    ]
    if not rows:
        raise DeadpanError(
            "The starting policy wrote no well-formed reply, so no row has a default reasoning. "
            "Raise policy.start.steps or policy.lengths.max_completion_tokens."
        )
    write_jsonl(out, rows)
    return {"prompts": len(rows), "without_default": len(chosen) - len(rows), "too_long": too_long}


def balanced(datasets: dict[str, list[Example]], preferred: Collection[str], seed: int) -> list[tuple[str, Example]]:
    """All rows, in an order whose every prefix draws evenly on each dataset and label while they last.

    Within each, the rows whose ids are `preferred` come first.
    """
    rng = random.Random(seed)
    pools = [
        [
            (name, row)
            for row in sorted(rng.sample(rows, len(rows)), key=lambda row: row.id not in preferred)
            if row.label == label
        ]
        for name, rows in datasets.items()
        for label in (0, 1)
    ]
    return [entry for turn in zip_longest(*pools) for entry in turn if entry]
