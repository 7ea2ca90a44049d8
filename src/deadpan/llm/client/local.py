"""A transformers model in this process, as a provider."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from deadpan.config.fields import Base
from deadpan.llm.client.ledger import Ledger
from deadpan.llm.client.messages import Keyed, Reply
from deadpan.llm.decoding import Sampling, sample
from deadpan.llm.loading import load_base, load_tokenizer
from deadpan.llm.tokens import chat_frame, encode, end_tokens

if TYPE_CHECKING:
    from deadpan.config.synthesis import Llm


async def answer(
    llm: Llm, size: int, requests: Iterator[Keyed], ledger: Ledger, answered: Callable[[], object]
) -> None:
    base = Base(name=llm.model, revision=None, precision="auto")
    model, tokenizer = load_base(base), load_tokenizer(base)
    (before, after), stop = chat_frame(tokenizer), end_tokens(model, tokenizer)
    how = Sampling(1, llm.max_tokens, float(str(llm.options.get("temperature", 1))), stop, size)
    while batch := dict(islice(requests, size)):
        # Some chat templates have no system turn, so the instruction opens the user's.
        texts = [f"{request.instruction}\n\n{request.prompt}" for request in batch.values()]
        prompts = {key: before + ids + after for key, ids in zip(batch, encode(tokenizer, texts), strict=True)}
        fitting = {key: ids for key, ids in prompts.items() if len(ids) < model.config.max_position_embeddings}
        drawn = sample(model, list(fitting.values()), how, seed=[int(key[:8], 16) for key in fitting])
        replies = {
            key: Reply(
                "ok" if own.tokens[-1] in stop else "cut_off", tokenizer.decode(own.tokens, skip_special_tokens=True)
            )
            for key, (own,) in zip(fitting, drawn, strict=True)
        }
        for key in batch:
            ledger.settle(ledger.hold(key, 0), 0, replies.get(key, Reply("refused")), llm.max_tokens)
            answered()
        await asyncio.sleep(0)  # Ctrl-C takes effect only here
