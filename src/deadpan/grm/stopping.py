"""When a comparison needs no more votes. It is won if its K votes, each from 0 to 1, sum to more than K / 2."""

from __future__ import annotations

import numpy as np
from scipy.stats import betabinom

_PRIOR = 0.5  # Jeffreys's


def win_chance(total_N: np.ndarray, cast: int, votes: int) -> np.ndarray:
    """The chance that all `votes` would give a win, after `cast` of them have summed to `total`.

    The remaining votes are taken as 0 or 1, which varies the most, at a rate that is learnt from those cast.
    """
    chance_N: np.ndarray = betabinom.sf(
        np.floor(votes / 2 - total_N), votes - cast, total_N + _PRIOR, cast - total_N + _PRIOR
    )
    return chance_N


def is_settled(total_N: np.ndarray, cast: int, votes: int, confidence: float) -> np.ndarray:
    """At a confidence of 1, only where the remaining votes cannot change the outcome."""
    certain_N: np.ndarray = (total_N > votes / 2) | (total_N + votes - cast <= votes / 2)
    if confidence == 1 or cast == votes:
        return certain_N
    chance_N = win_chance(total_N, cast, votes)
    return certain_N | (np.where(total_N > cast / 2, chance_N, 1 - chance_N) >= confidence)


def rounds(votes: int, confidence: float | None) -> list[int]:
    """The votes cast by the end of each round. Every round encodes its prompts again, so there are few."""
    if confidence is None:
        return [votes]
    earliest_certain = votes // 2 + 2 - votes // 2 % 2
    early = [2**power for power in range(1, votes.bit_length()) if 2**power < earliest_certain - 2 and confidence < 1]
    return sorted({*early, *([2] if confidence < 1 else []), min(earliest_certain, votes), votes})
