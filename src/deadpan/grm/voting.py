"""Pairwise judging by K sampled judgements (Sarcasm-R1, Eq. 6).

Unlike the paper, half the votes swap the order, and voting can stop early.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from deadpan.errors import DeadpanError
from deadpan.folder import WEIGHTS, read_manifest
from deadpan.grm.encoding import joined, prompt_pieces
from deadpan.grm.stopping import settle
from deadpan.llm.decoding import Sampling, sample
from deadpan.llm.loading import load_base, load_tokenizer, with_frozen_adapters
from deadpan.llm.served import Served
from deadpan.llm.tokens import distinct_first_tokens, encode
from deadpan.prompts import judge
from deadpan.records import Dimension

if TYPE_CHECKING:
    from deadpan.config.params import EarlyVoting, Voting

_FEW_VOTES = 48  # a round this small takes little longer than a smaller one, so the last open pairs skip ahead


@dataclass(frozen=True)
class Comparison:
    """Is `challenger` better reasoning about the text than `default`? The judge never sees a label or an answer."""

    text: str
    context: tuple[str, ...]
    challenger: str
    default: str


@dataclass(frozen=True)
class Decision:
    won: bool
    votes: int  # cast for it; a repeat of another comparison costs none


def win_probability(votes_NOK: Tensor) -> Tensor:
    return votes_NOK.mean(dim=(1, 2))


class Judges:
    """The reward models, as adapters on one base: in this process, or at a `server` that knows them by dimension."""

    def __init__(self, folders: Mapping[Dimension, Path], server: str | None = None) -> None:
        base = read_manifest(next(iter(folders.values()))).base
        self.tokenizer, self.server = load_tokenizer(base), server
        self.verdicts = distinct_first_tokens(self.tokenizer, judge.VERDICTS)
        self.question = joined(encode(self.tokenizer, ["\n", judge.ASK]))
        if not server:
            self.model = with_frozen_adapters(load_base(base), {name: path / WEIGHTS for name, path in folders.items()})

    @cached_property
    def line_ends(self) -> list[int]:
        spellings = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return [token for token, spelling in enumerate(spellings) if "\n" in spelling]

    def decide(
        self, dimension: Dimension, comparisons: Sequence[Comparison], voting: EarlyVoting, seed: int
    ) -> list[Decision]:
        distinct = list(dict.fromkeys(comparisons))

        def cast_more(open_M: np.ndarray, span: range) -> np.ndarray:
            which = range(span.start // 2, span.stop // 2)
            return self.vote(dimension, [distinct[n] for n in open_M], voting, seed, which).double().sum((1, 2)).numpy()

        won_N, cast_N = settle(len(distinct), cast_more, voting.votes, voting.confidence, _FEW_VOTES)
        won = dict(zip(distinct, won_N.tolist(), strict=True))
        unpaid = dict(zip(distinct, cast_N.tolist(), strict=True))
        return [Decision(won[item], unpaid.pop(item, 0)) for item in comparisons]

    def vote(
        self,
        dimension: Dimension,
        comparisons: Sequence[Comparison],
        voting: Voting,
        seed: int,
        which: range | None = None,
    ) -> Tensor:
        """Each vote's probability that the challenger wins, by comparison, order (challenger first, second), vote.

        `which` picks some of each order's votes.
        """
        which = which or range(voting.votes // 2)
        prompts = self.prompts(dimension, comparisons)
        logits_V2 = (self._ask if self.server else self._sample)(dimension, prompts, voting, seed, which)
        verdict_NOK2 = logits_V2.softmax(-1).view(len(comparisons), 2, len(which), 2)
        if not verdict_NOK2.isfinite().all():
            raise DeadpanError(f"The {dimension} reward model gave no probability to either verdict. Train it again.")
        return torch.stack([verdict_NOK2[:, 0, :, 0], verdict_NOK2[:, 1, :, 1]], dim=1)

    def prompts(self, dimension: Dimension, comparisons: Sequence[Comparison]) -> list[list[int]]:
        """Two for each comparison: with the challenger first, and with it second."""
        return [
            joined(prompt_pieces(self.tokenizer, item.text, item.context, dimension, first, second))
            for item in comparisons
            for first, second in ((item.challenger, item.default), (item.default, item.challenger))
        ]

    def _sample(
        self, dimension: Dimension, prompts: list[list[int]], voting: Voting, seed: int, which: range
    ) -> Tensor:
        self.model.set_adapter(dimension, inference_mode=True)
        how = Sampling(
            count=len(which),
            max_tokens=voting.max_judgement_tokens,
            temperature=voting.temperature,
            stop=[*self.line_ends, self.tokenizer.eos_token_id],
            batch_size=voting.batch_size,
            watch=self.verdicts,
            suffix=self.question,
            first=which.start,
        )
        return torch.stack([vote.watched_TW[-1] for votes in sample(self.model, prompts, how, seed) for vote in votes])

    def _ask(self, dimension: Dimension, prompts: list[list[int]], voting: Voting, seed: int, which: range) -> Tensor:
        served = Served(str(self.server), dimension, max(1, voting.batch_size // len(which)))
        written = served.write(
            prompts, len(which), voting.max_judgement_tokens, voting.temperature, ["\n"], hash((seed, which.start))
        )
        judged = [
            prompt + ids + self.question
            for prompt, texts in zip(prompts, written, strict=True)
            for ids in encode(self.tokenizer, texts)
        ]
        found = Served(str(self.server), dimension, voting.batch_size).next_tokens(judged)
        return torch.tensor([[likeliest.get(token, -torch.inf) for token in self.verdicts] for likeliest in found])
