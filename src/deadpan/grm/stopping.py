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
    settled_N: np.ndarray = certain_N | (np.where(total_N > cast / 2, chance_N, 1 - chance_N) >= confidence)
    return settled_N


def rounds(votes: int, confidence: float | None) -> list[int]:
    """The votes cast by the end of each round. Every round encodes its prompts again, so there are few."""
    if confidence is None:
        return [votes]
    earliest_certain = votes // 2 + 2 - votes // 2 % 2
    early = [2**power for power in range(1, votes.bit_length()) if 2**power < earliest_certain - 2 and confidence < 1]
    return sorted({*early, *([2] if confidence < 1 else []), min(earliest_certain, votes), votes})


def replay(votes_NK: np.ndarray, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """Whether each comparison is won, and after how many of its votes, which are given in the order cast."""
    won_N, used_N = np.zeros(len(votes_NK), bool), np.zeros(len(votes_NK), int)
    for cast in rounds(votes_NK.shape[1], confidence):
        total_N = votes_NK[:, :cast].sum(1)
        now_N = (used_N == 0) & is_settled(total_N, cast, votes_NK.shape[1], confidence)
        won_N[now_N], used_N[now_N] = total_N[now_N] > cast / 2, cast
    return won_N, used_N
