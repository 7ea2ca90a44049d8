"""What the detector trains on: rows and their counterfactual twins (as in RedSD), varied so that shortcuts fail."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from deadpan.detector.encoding import Encoder, Window
from deadpan.detector.network import UNKNOWN
from deadpan.llm.supervised import draw
from deadpan.llm.training import like_lengths
from deadpan.records import DEVICES, Example

# Only some datasets have earlier turns. Unless they come and go, having them would tell the model which one it is in.
_CONTEXT_DROPPED, _CONTEXT_ADDED = 0.25, 0.1
_SORTED_BATCHES = 50


@dataclass(frozen=True)
class Lesson:
    ids: list[int]
    types: list[int]
    targets: list[float]  # sarcasm, then each device
    span: list[float]  # for each id


def with_twins(rows: Sequence[Example]) -> list[Example]:
    twins = (
        replace(row, id=f"{row.id}-twin", text=row.annotations["counterfactual"], label=0, annotations={})
        for row in rows
        if row.annotations.get("counterfactual")
    )
    return [*rows, *twins]


def passages(rows: Sequence[Example], count: int, rng: random.Random) -> list[Example]:
    """Runs of plain texts from one domain, half of them with a sarcastic one inside, as in a ticket's last line."""
    pools: dict[tuple[str, int], list[Example]] = defaultdict(list)
    for row in rows:
        if "domain" in row.annotations and not row.context:
            pools[row.annotations["domain"], row.label].append(row)
    domains = [domain for domain, label in pools if label and len(pools.get((domain, 0), ())) >= 8]
    made = []
    for number in range(count if domains else 0):
        domain, label = rng.choice(domains), number % 2
        parts = rng.sample(pools[domain, 0], rng.randint(2, 8))
        parts[-1] = core = rng.choice(pools[domain, label])
        if rng.random() < 0.5:
            rng.shuffle(parts)
        text = " ".join(part.text if part.text[-1] in ".!?" else f"{part.text}." for part in parts)
        made.append(replace(core, id=f"passage-{number}", text=text))
    return made


def mixture(
    datasets: Mapping[str, Sequence[Example]], passes: Mapping[str, float], rng: random.Random
) -> list[Example]:
    """Each dataset's rows, as many times over as `passes` says, with their context varied."""
    contexts = [row.context for rows in datasets.values() for row in rows if row.context]
    mixed = []
    for name, rows in datasets.items():
        for row in draw(rows, max(1, round(len(rows) * passes[name])), rng):
            # In some dialogues an earlier turn is the sarcastic one, and the label does not hold without it.
            optional = not row.annotations.get("segments") or segment_ranges(row)
            if row.context and optional and rng.random() < _CONTEXT_DROPPED:
                row = replace(row, context=[])
            elif contexts and not row.context and rng.random() < _CONTEXT_ADDED:
                row = replace(row, context=rng.choice(contexts))
            mixed.append(row)
    rng.shuffle(mixed)
    return mixed


def batches(rows: Sequence[Example], encode: Encoder, size: int) -> list[list[Lesson]]:
    """Batches of like lengths. A long text is taught by its first window, or by the one with its sarcastic words."""
    made = []
    for start in range(0, len(rows), size * _SORTED_BATCHES):
        chunk = rows[start : start + size * _SORTED_BATCHES]
        lessons = [
            max((_lesson(row, window) for window in windows), key=lambda lesson: lesson.span.count(1))
            for row, windows in zip(chunk, encode([(row.text, row.context) for row in chunk]), strict=True)
            if windows
        ]
        made += like_lengths(lessons, size, lambda lesson: len(lesson.ids))
    return made


def segment_ranges(row: Example) -> list[tuple[int, int]]:
    """Where the row's sarcastic segments lie in its text, whatever their case and punctuation."""
    ranges = []
    for segment in row.annotations.get("segments", []):
        if row.text.find(segment) >= 0:
            ranges.append((row.text.find(segment), row.text.find(segment) + len(segment)))
        elif found := re.search(r"\W+".join(re.findall(r"\w+", segment)), row.text, re.IGNORECASE):
            ranges.append(found.span())
    return ranges


def _lesson(row: Example, window: Window) -> Lesson:
    devices, span = row.annotations.get("devices"), [UNKNOWN] * len(window.ids)
    if ranges := segment_ranges(row):
        span[window.lead : -1] = [
            float(any(start < last and first < end for first, last in ranges))
            for start, end in window.text.offsets[window.start : window.end]
        ]
    targets = [float(row.label), *(float(name in devices) if devices else UNKNOWN for name in DEVICES)]
    return Lesson(window.ids, window.types, targets, span)
