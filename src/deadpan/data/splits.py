"""Cut a dataset into train, dev, select and test by group. No seed is involved: the split is made once."""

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
OWN_SHARES: Shares = {"test": 0.15, "dev": 0.1, "select": 0.1}  # a user's file
SHARES: dict[str, Shares] = {
    "iac_v2": {"test": 0.2, "dev": 0.08, "select": 0.04},
    "redsd": {"test": 0.1, "dev": 0.1, "select": 0.05},
    "mustard": {"test": 0.2, "dev": 0.1, "select": 0.05},
    "csc": {"test": 0.2, "dev": 0.1, "select": 0.05},
    "starter": {"test": 0.15, "dev": 0.1, "select": 0.05},
}
SCRIPTED = ("redsd", "mustard")  # both quote the same sitcom
_EXACT_SHARES = ("redsd", "mustard", "csc")  # too few groups to leave the sizes to chance


def split(dataset: str, rows: Sequence[Example], official_test: bool = False) -> Splits:
    if dataset in SCRIPTED:
        rows = merge_scenes(rows)
    place = {row.group: stable_fraction(dataset, row.group) for row in rows}
    if dataset in _EXACT_SHARES:
        place = _spread_evenly(rows, place)
    return _assign(rows, place, SHARES.get(dataset, DEFAULT_SHARES if official_test else OWN_SHARES))


def split_by_label(rows: Sequence[Example]) -> Splits:
    """Train, dev and test for one file, with both labels in each however small it is."""
    labels = defaultdict(list)
    for row in rows:
        labels[row.group].append(row.label)
    strata = {group: str(2 * sum(own) >= len(own)) for group, own in labels.items()}
    place = _rank_within(strata, {group: stable_fraction(group) for group in strata})
    return _assign(rows, place, {"test": 0.2, "dev": 0.15})


def _assign(rows: Sequence[Example], place: dict[str, float], shares: Shares) -> Splits:
    splits: Splits = {name: [] for name in SPLITS if name in ("train", "test", *shares)}
    for row in rows:
        splits[_split_at(place[row.group], shares)].append(row)
    return splits


def scene_keys(row: Example) -> set[str]:
    """What two cuts of one scene share: a turn of five words or more, or a run of seven."""
    keys = set()
    for turn in map(words, row.turns):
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
    rarest = {group: min(own, key=lambda name: (counts[name], name), default="") for group, own in devices.items()}
    return _rank_within(rarest, place)


def _rank_within(stratum_of: dict[str, str], place: dict[str, float]) -> dict[str, float]:
    strata = defaultdict(list)
    for group in sorted(place, key=place.__getitem__):
        strata[stratum_of[group]].append(group)
    return {group: (rank + 0.5) / len(groups) for groups in strata.values() for rank, group in enumerate(groups)}


def _split_at(place: float, shares: Shares) -> Split:
    for name, share in shares.items():
        if (place := place - share) < 0:
            return name
    return "train"
