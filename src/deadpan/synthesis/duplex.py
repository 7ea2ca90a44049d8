"""RedSD's duplex filters (section 3.3): a rewrite must be new, stay near its source, and add no stock cue."""

from __future__ import annotations

import re
from collections.abc import Sequence

from deadpan.data.cleaning import words

LOWEST, HIGHEST, CUE_PENALTY = 0.2, 0.8, 0.6
_CUES = re.compile(r"\b(sure|because|definitely|absolutely|of course|oh|yes)\b")


def jaccard(source: Sequence[str], rewrite: Sequence[str]) -> float:
    old, new = (set(words(" ".join(turns))) for turns in (source, rewrite))
    return len(old & new) / max(1, len(old | new))


def adds_cue(source: Sequence[str], rewrite: Sequence[str]) -> bool:
    old, new = (set(_CUES.findall(" ".join(turns).lower())) for turns in (source, rewrite))
    return not new <= old


def fault(source: Sequence[str], rewrite: Sequence[str], label: int) -> str | None:
    """The floor applies before the penalty, or a cue would rescue a distant rewrite. So the penalty is a ban."""
    overlap = jaccard(source, rewrite)
    if overlap < LOWEST:
        return "too_distant"
    if overlap > HIGHEST:
        return "too_similar"
    return "new_cue" if label and adds_cue(source, rewrite) and overlap + CUE_PENALTY >= HIGHEST else None
