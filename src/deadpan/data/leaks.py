"""Remove duplicates, and every row that would show a model part of a held-out split of any dataset."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from deadpan.data.cleaning import match_key, words
from deadpan.data.splits import SCRIPTED, Splits, scene_keys
from deadpan.records import Example, Split, read_examples

NEAR_JACCARD = 0.8
NEAR_WORDS = 5
_BY_PRIORITY: tuple[Split, ...] = ("test", "select", "dev", "train")


def deduplicate(rows: Sequence[Example], removed: Counter[str], exact: bool = False) -> list[Example]:
    """Keep the first of each set of matching dialogues, or none if their labels disagree.

    A user's rows are compared exactly, but for case: there an emoji or an ellipsis can be what changed the label.
    """
    copies: dict[tuple[str, ...], list[Example]] = defaultdict(list)
    for row in rows:
        copies[tuple(turn.casefold() if exact else match_key(turn) or turn for turn in row.turns)].append(row)
    kept = []
    for same in copies.values():
        if len({row.label for row in same}) > 1:
            removed["duplicate with both labels"] += len(same)
        else:
            removed["duplicate"] += len(same) - 1
            kept.append(same[0])
    return kept


class TextIndex:
    """Finds normalised matches and near matches (Jaccard of word sets) without comparing every two texts."""

    def __init__(self, frequency: Mapping[str, int]) -> None:
        self.frequency = frequency
        self.keys: set[str] = set()
        # By a rare word, then by the set's size and how many of its words come before that one.
        self.by_word: dict[str, dict[tuple[int, int], list[frozenset[str]]]] = defaultdict(dict)

    def add(self, text: str) -> None:
        tokens = words(text)
        self.keys.add("".join(tokens) or text)
        own = frozenset(tokens)
        for place, word in enumerate(self._rarest(tokens)):
            self.by_word[word].setdefault((len(own), place), []).append(own)

    def match(self, text: str) -> str | None:
        tokens = words(text)
        if ("".join(tokens) or text) in self.keys:
            return "same text"
        own = frozenset(tokens)
        for place, word in enumerate(self._rarest(tokens)):
            for (size, other_place), others in self.by_word.get(word, {}).items():
                # If this is the first word that two sets share, they share none of those before it.
                if _is_near(min(len(own) - place, size - other_place), len(own) + size) and any(
                    _is_near(len(own & other), len(own) + size) for other in others
                ):
                    return "near match"
        return None

    def _rarest(self, tokens: Sequence[str]) -> list[str]:
        # Two sets that overlap this much must share one of these few words, in any order that both use.
        if len(tokens) < NEAR_WORDS:
            return []
        ordered = sorted(set(tokens), key=lambda word: (self.frequency.get(word, 0), word))
        return ordered[: len(ordered) - math.floor(NEAR_JACCARD * len(ordered)) + 1]


class HeldOut:
    def __init__(self, frequency: Mapping[str, int]) -> None:
        self.texts = TextIndex(frequency)
        self.groups: set[str] = set()
        self.scenes: set[str] = set()

    @classmethod
    def of(cls, rows: Iterable[tuple[str, Example]]) -> HeldOut:
        rows = list(rows)
        index = cls(Counter(word for _, row in rows for word in words(row.text)))
        for dataset, row in rows:
            index.add(dataset, row)
        return index

    def add(self, dataset: str, row: Example) -> None:
        for text in _texts(row):
            self.texts.add(text)
        self.groups.add(row.group)
        if dataset in SCRIPTED:
            self.scenes |= scene_keys(row)

    def leak(self, dataset: str, row: Example) -> str | None:
        if row.group in self.groups:
            return "same group"
        if dataset in SCRIPTED and not self.scenes.isdisjoint(scene_keys(row)):
            return "same scene"
        # A long earlier turn can be a held-out text too; a short one is a stock phrase.
        turns = [turn for turn in row.context if len(turn.split()) >= NEAR_WORDS]
        return next(filter(None, map(self.texts.match, [*_texts(row), *turns])), None)


def held_out_rows(prepared: Path) -> Iterator[tuple[str, Example]]:
    """Every prepared row that no model may train on, with its dataset."""
    for path in sorted(prepared.glob("*/*.jsonl")):
        if path.stem != "train":
            yield from ((path.parent.name, row) for row in read_examples(path))


def remove_leaks(datasets: Mapping[str, Splits], removed: Mapping[str, Counter[str]]) -> None:
    """Where two splits overlap, drop the row of the less protected one. Test rows are never dropped."""
    rows = (row for splits in datasets.values() for part in splits.values() for row in part)
    frequency = Counter(word for row in rows for word in words(row.text))
    protected: dict[Split, HeldOut] = {}
    for name in _BY_PRIORITY:
        held_out = HeldOut(frequency)
        for dataset, splits in datasets.items():
            if name not in splits:
                continue
            kept = []
            for row in splits[name]:
                leaks = (f"{how} as {other}" for other, index in protected.items() if (how := index.leak(dataset, row)))
                if reason := next(leaks, None):
                    removed[dataset][reason] += 1
                    continue
                kept.append(row)
                if name != "train":
                    held_out.add(dataset, row)
            splits[name] = kept
        protected[name] = held_out


def _is_near(shared: int, both_sizes: int) -> bool:
    return shared >= NEAR_JACCARD * (both_sizes - shared)


def _texts(row: Example) -> Iterable[str]:
    return filter(None, [row.text, row.annotations.get("counterfactual")])
