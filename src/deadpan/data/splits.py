"""Cut a dataset into train, dev, select and test by group. No seed is involved: the split is made once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from deadpan.data.cleaning import words
from deadpan.records import SPLITS, Example, Split, stable_fraction

Splits = dict[Split, list[Example]]
Shares = dict[Split, float]

# The rest is train. A dataset with an official test set takes the default.
DEFAULT_SHARES: Shares = {"dev": 0.1, "select": 0.05}
SHARES: dict[str, Shares] = {
    "iac_v2": {"test": 0.2, "dev": 0.08, "select": 0.04},
    "redsd": {"test": 0.1, "dev": 0.1, "select": 0.05},
    "mustard": {"test": 0.2, "dev": 0.1, "select": 0.05},
    "csc": {"test": 0.2, "dev": 0.1, "select": 0.05},
    "starter": {"test": 0.15, "dev": 0.1, "select": 0.05},
}
SCRIPTED = ("redsd", "mustard")  # both quote the same sitcom
_EXACT_SHARES = ("redsd", "mustard", "csc")  # too few groups to leave the sizes to chance


def split(dataset: str, rows: Sequence[Example]) -> Splits:
    if dataset in SCRIPTED:
        rows = merge_scenes(rows)
    place = {row.group: stable_fraction(dataset, row.group) for row in rows}
    if dataset in _EXACT_SHARES:
        place = _spread_evenly(rows, place)
    splits: Splits = {name: [] for name in SPLITS}
    for row in rows:
        splits[_split_at(place[row.group], SHARES.get(dataset, DEFAULT_SHARES))].append(row)
    return splits


def scene_keys(row: Example) -> set[str]:
    """What two cuts of one scene share: a turn of five words or more, or a run of seven."""
    keys = set()
    for turn in map(words, [*row.context, row.text]):
        if len(turn) >= 5:
            keys |= {" ".join(turn[start : start + 7]) for start in range(max(1, len(turn) - 6))}
    return keys


def merge_scenes(rows: Sequence[Example]) -> list[Example]:
    groups = DisjointSet(row.group for row in rows)
    first_seen: dict[str, str] = {}
    for row in rows:
        for key in scene_keys(row):
            groups.merge(row.group, first_seen.setdefault(key, row.group))
    return [replace(row, group=min(groups.subset(row.group))) for row in rows]


def _spread_evenly(rows: Sequence[Example], place: dict[str, float]) -> dict[str, float]:
    """Replace each group's place by its rank among the groups with the same rarest device."""
    counts = Counter(device for row in rows for device in row.annotations.get("devices", []))
    devices: dict[str, list[str]] = {group: [] for group in place}
    for row in rows:
        devices[row.group] += row.annotations.get("devices", [])
    strata = defaultdict(list)
    for group in sorted(place, key=place.__getitem__):
        strata[min(devices[group], key=lambda name: (counts[name], name), default="")].append(group)
    return {group: (rank + 0.5) / len(groups) for groups in strata.values() for rank, group in enumerate(groups)}


def _split_at(place: float, shares: Shares) -> Split:
    for name, share in shares.items():
        if (place := place - share) < 0:
            return name
    return "train"
