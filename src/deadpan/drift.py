"""How the scores that a model gives in use are spread, beside its scores on dev. Only counts are kept, never a text."""

import json
import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

BINS = 10
_STATE = Path(".deadpan")


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[tuple[str, int]] = Counter()

    def add(self, model: str | None, probability: float | None) -> None:
        """An explained prediction names both its models, and its probability is the first's."""
        if model and probability is not None:
            self.counts[model.partition("+")[0], min(BINS - 1, int(probability * BINS))] += 1

    def of(self, model: str) -> list[int]:
        return [self.counts[model, n] for n in range(BINS)]

    def save(self) -> None:
        """Add to the record of the workspace in the current directory, if there is one. No failure stops scoring."""
        lines = {model: json.dumps([round(time.time()), self.of(model)]) for model, _ in self.counts}
        self.counts.clear()
        for model, line in lines.items():
            with suppress(OSError):
                (_STATE / "scores").mkdir(exist_ok=True)
                with (_STATE / "scores" / f"{model}.jsonl").open("a") as record:
                    record.write(f"\n{line}")


def recorded(root: Path, model: str, days: float) -> list[int]:
    path, total = root / _STATE / "scores" / f"{model}.jsonl", [0] * BINS
    for line in path.read_text().splitlines() if path.exists() else ():
        with suppress(ValueError):  # a line that a full disk cut short
            moment, counts = json.loads(line)
            if moment > time.time() - days * 86_400:
                total = [old + new for old, new in zip(total, counts, strict=True)]
    return total


def stability_index(expected: Sequence[int], found: Sequence[int]) -> float:
    """The population stability index of two histograms, with half a count added to each bin."""
    shares = ([(count + 0.5) / (sum(counts) + len(counts) / 2) for count in counts] for counts in (expected, found))
    return sum((b - a) * math.log(b / a) for a, b in zip(*shares, strict=True))
