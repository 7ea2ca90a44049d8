"""When a comparison needs no more votes. It is won if its K votes, each from 0 to 1, sum to more than K / 2."""

from collections.abc import Callable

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


def settle(
    count: int, cast_more: Callable[[np.ndarray, range], np.ndarray], votes: int, confidence: float | None, few: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each of `count` comparisons is won, and after how many votes.

    `cast_more` gives the sum of a range of votes for each open comparison. After the first round, rounds are joined
    while they hold at most `few` votes in all.
    """
    total_N, used_N = np.zeros(count), np.zeros(count, int)
    open_M, cast, ends = np.arange(count), 0, rounds(votes, confidence)
    while len(open_M):
        later = [end for end in ends if end > cast]
        end = max([later[0], *(end for end in later if cast and len(open_M) * (end - cast) <= few)])
        total_N[open_M] += cast_more(open_M, range(cast, end))
        used_N[open_M] = cast = end
        open_M = open_M[~is_settled(total_N[open_M], cast, votes, confidence or 1)]
    return total_N > used_N / 2, used_N


def replay(votes_NK: np.ndarray, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """Settle comparisons from their stored votes, which are given in the order cast."""
    return settle(len(votes_NK), lambda open_M, span: votes_NK[open_M][:, span].sum(1), votes_NK.shape[1], confidence)
