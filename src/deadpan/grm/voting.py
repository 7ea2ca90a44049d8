"""Pairwise judging by K sampled judgements (Sarcasm-R1, Eq. 6). Unlike the paper, half the votes swap the order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from deadpan.folder import WEIGHTS, read_manifest
from deadpan.grm.encoding import joined, prompt_pieces
from deadpan.llm.decoding import Sampling, sample
from deadpan.llm.loading import load_base, load_tokenizer, with_frozen_adapters
from deadpan.llm.tokens import distinct_first_tokens, encode
from deadpan.prompts import judge
from deadpan.records import Dimension

if TYPE_CHECKING:
    from deadpan.config.params import Voting


@dataclass(frozen=True)
class Comparison:
    """Is `challenger` better reasoning about the text than `default`? The judge never sees a label or an answer."""

    text: str
    context: Sequence[str]
    challenger: str
    default: str


def win_probability(votes_NOK: Tensor) -> Tensor:
    return votes_NOK.mean(dim=(1, 2))


class Judges:
    """The reward models, as adapters on one base."""

    def __init__(self, folders: Mapping[Dimension, Path]) -> None:
        base = read_manifest(next(iter(folders.values()))).base
        self.tokenizer = load_tokenizer(base)
        self.model = with_frozen_adapters(load_base(base), {name: path / WEIGHTS for name, path in folders.items()})
        self.verdicts = distinct_first_tokens(self.tokenizer, judge.VERDICTS)
        self.question = joined(encode(self.tokenizer, ["\n", judge.ASK]))
        spellings = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        self.line_ends = [token for token, spelling in enumerate(spellings) if "\n" in spelling]

    def vote(self, dimension: Dimension, comparisons: Sequence[Comparison], voting: Voting, seed: int) -> Tensor:
        """Each vote's probability that the challenger wins, by comparison, order (challenger first, second), vote."""
        self.model.set_adapter(dimension, inference_mode=True)
        prompts = [
            joined(prompt_pieces(self.tokenizer, item.text, item.context, dimension, first, second))
            for item in comparisons
            for first, second in ((item.challenger, item.default), (item.default, item.challenger))
        ]
        how = Sampling(
            count=voting.votes // 2,
            max_tokens=voting.max_judgement_tokens,
            temperature=voting.temperature,
            stop=[*self.line_ends, self.tokenizer.eos_token_id],
            batch_size=voting.batch_size,
            watch=self.verdicts,
            suffix=self.question,
        )
        logits = [vote.watched_TW[-1] for votes in sample(self.model, prompts, how, seed) for vote in votes]
        verdict_NOK2 = torch.stack(logits).softmax(-1).view(len(comparisons), 2, how.count, 2)
        if not verdict_NOK2.isfinite().all():
            raise FloatingPointError(f"The {dimension} reward model gave a probability that is not a number")
        return torch.stack([verdict_NOK2[:, 0, :, 0], verdict_NOK2[:, 1, :, 1]], dim=1)
