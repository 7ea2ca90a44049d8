"""RedSD's duplex filters (section 3.3): a rewrite must be new, stay near its source, and add no stock cue."""

import re
from collections.abc import Sequence

from deadpan.data.cleaning import words

LOWEST, HIGHEST = 0.2, 0.8
_CUES = re.compile(r"\b(sure|because|definitely|absolutely|of course|oh|yes)\b")


def jaccard(source: Sequence[str], rewrite: Sequence[str]) -> float:
    old, new = (set(words(" ".join(turns))) for turns in (source, rewrite))
    return len(old & new) / max(1, len(old | new))


def adds_cue(source: Sequence[str], rewrite: Sequence[str]) -> bool:
    old, new = (set(_CUES.findall(" ".join(turns).lower())) for turns in (source, rewrite))
    return not new <= old


def fault(source: Sequence[str], rewrite: Sequence[str], label: int) -> str | None:
    """The paper adds 0.6 to the overlap for a new cue. Above the floor that always reaches the ceiling: a ban."""
    overlap = jaccard(source, rewrite)
    if overlap < LOWEST:
        return "too_distant"
    if overlap > HIGHEST:
        return "too_similar"
    return "new_cue" if label and adds_cue(source, rewrite) else None
