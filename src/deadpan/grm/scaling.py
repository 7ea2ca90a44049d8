"""Each reward model's accuracy against the number of votes K (Sarcasm-R1, Figure 4), beside a text-blind judge.

The largest K is sampled once and cut into smaller ballots. At K = 1 every vote, in either order, is a ballot.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from deadpan.grm.stopping import replay
from deadpan.grm.voting import Comparison, Judges, win_probability
from deadpan.intervals import mean_interval
from deadpan.records import (
    PAIR_KINDS,
    Dimension,
    Journal,
    Metrics,
    Pair,
    read_pairs,
    stable_fraction,
    write_json,
    write_jsonl,
)
from deadpan.resuming import map_chunks

if TYPE_CHECKING:
    from deadpan.config.params import KScaling

_CONFIDENCES = (0.8, 0.9, 0.95, 0.99, 1)


def score_reward_model(
    *,
    dimension: Dimension,
    settings: KScaling,
    seed: int,
    pairs: Path,
    model: Path,
    report: Path,
    votes: Path,
    server: str | None,
    journal: Journal,
) -> Metrics:
    judges = Judges({dimension: model}, server)
    training, held_out = (read_pairs(pairs / f"{split}.jsonl") for split in ("train", settings.split))

    def vote(chunk: Sequence[Pair], offset: int) -> list[Any]:
        comparisons = [Comparison(pair.text, tuple(pair.context), pair.better, pair.worse) for pair in chunk]
        return judges.vote(dimension, comparisons, settings.voting, seed + offset).tolist()

    results, metrics, cast = {}, {}, []
    for kind in PAIR_KINDS:
        known, scored = (
            [pair for pair in part if (pair.dimension, pair.kind) == (dimension, kind)] for part in (training, held_out)
        )
        available = len(scored)
        scored = sorted(scored, key=lambda pair: stable_fraction(pair.id))[: settings.max_pairs]
        votes_NOK = torch.tensor(map_chunks(vote, scored, 32, f"{dimension}-{kind}", journal))
        cast += [
            {"id": pair.id, "kind": kind, "votes": own} for pair, own in zip(scored, votes_NOK.tolist(), strict=True)
        ]
        curve = {k: mean_interval(share_won(votes_NOK, k).numpy()) for k in ballot_sizes(settings.voting.votes)}
        won_N = share_won(votes_NOK, settings.voting.votes).numpy()
        blind = mean_interval(text_blind_wins(known, scored))
        by_order_NO = votes_NOK.mean(-1) > 0.5
        consistency = float((by_order_NO[:, 0] == by_order_NO[:, 1]).float().mean())
        results[kind] = {
            "split": settings.split,
            "n": len(scored),
            "sampled": len(scored) < available,
            "accuracy": curve,
            "adaptive": [adaptive_point(votes_NOK, confidence) for confidence in _CONFIDENCES],
            "text_blind": blind,
            "order_consistency": consistency,
            "by_strategy": {
                name: mean_interval(won_N[[pair.strategy == name for pair in scored]])
                for name in sorted({pair.strategy for pair in scored})
            },
        }
        name = f"k_scaling/{dimension}/{kind}"
        for k, point in curve.items():
            bounds = {f"{name}_low": point["low"], f"{name}_high": point["high"], f"{name}_text_blind": blind["value"]}
            journal.log({name: point["value"], **bounds}, step=k)
        metrics[f"{dimension}/{kind}/accuracy"] = curve[settings.voting.votes]["value"]
        metrics[f"{dimension}/{kind}/order_consistency"] = consistency
    write_json(report, results)
    write_jsonl(votes, cast)
    return metrics


def ballot_sizes(votes: int) -> list[int]:
    return sorted({2**power for power in range(votes.bit_length())} | {votes})


def share_won(votes_NOK: Tensor, k: int) -> Tensor:
    """For each pair, the share of its disjoint K-vote ballots that the better reasoning wins."""
    if k == 1:
        return (votes_NOK > 0.5).double().mean(dim=(1, 2))
    ballots = [part for part in votes_NOK.split(k // 2, dim=-1) if part.shape[-1] == k // 2]
    return torch.stack([win_probability(ballot) > 0.5 for ballot in ballots]).double().mean(0)


def adaptive_point(votes_NOK: Tensor, confidence: float) -> dict[str, Any]:
    won_N, used_N = replay(votes_NOK.mT.flatten(1).double().numpy(), confidence)
    return {"confidence": confidence, "votes": float(used_N.mean()), **mean_interval(won_N)}


def text_blind_wins(known: Sequence[Pair], scored: Sequence[Pair]) -> np.ndarray:
    """Whether a bag-of-words judge that never sees the text picks the better reasoning of each scored pair."""
    words = CountVectorizer(binary=True)
    features = words.fit_transform([pair.better for pair in known] + [pair.worse for pair in known])
    judge = LogisticRegression(max_iter=1000).fit(features, [1] * len(known) + [0] * len(known))
    better, worse = (
        judge.decision_function(words.transform([getattr(pair, side) for pair in scored]))
        for side in ("better", "worse")
    )
    wins: np.ndarray = (np.sign(better - worse) + 1) / 2  # a tie is a coin toss
    return wins
