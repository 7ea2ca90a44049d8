"""Token ids of a reward model's prompts and lessons. Training and voting share them, so they cannot drift apart."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from deadpan.llm.probes import TEXT
from deadpan.llm.tokens import encode
from deadpan.prompts import judge
from deadpan.records import Dimension, Pair


def prompt_pieces(
    tokenizer: Any, text: str, context: Sequence[str], dimension: Dimension, first: str, second: str
) -> list[list[int]]:
    head, *rest = encode(tokenizer, judge.prompt_pieces(text, context, dimension, first, second))
    opening = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
    return [opening + head, *rest]


def pair_pieces(tokenizer: Any, pair: Pair, better_first: bool) -> list[list[int]]:
    first, second = (pair.better, pair.worse) if better_first else (pair.worse, pair.better)
    return prompt_pieces(tokenizer, pair.text, pair.context, pair.dimension, first, second)


def probes(tokenizer: Any, dimension: Dimension) -> list[list[int]]:
    """Where training changes the next token most: at the start of a judgement, and where it commits itself."""
    prompt = joined(
        prompt_pieces(tokenizer, TEXT, [], dimension, '"Oh good" praises a breakdown.', "It is about lunch.")
    )
    return [prompt, prompt + encode(tokenizer, judge.reply_pieces("", "", True)[:1])[0]]


def joined(pieces: Sequence[list[int]]) -> list[int]:
    return list(chain.from_iterable(pieces))
